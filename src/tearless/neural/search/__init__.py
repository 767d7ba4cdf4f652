"""The search that refines a neural model's graph. It runs on the CPU, without PyTorch."""
