"""Speed, memory and accuracy targets. `make bench` runs every `bench_*.py`."""
