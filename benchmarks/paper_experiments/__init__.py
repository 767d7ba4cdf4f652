"""The parts of benchmarks/paper.py: the contestants, the grid of runs, and its plots."""
