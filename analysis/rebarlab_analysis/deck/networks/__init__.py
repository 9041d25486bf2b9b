"""PE-MMF in PyTorch. Only training imports it."""
