"""Continuous optimisation: losses, acyclicity functions, outer loops and inner solvers."""
