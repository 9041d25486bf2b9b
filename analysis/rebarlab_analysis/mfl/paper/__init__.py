"""The published pipeline: its attributes, its three rules, and its study of the references."""
