"""Weights, intercepts and standard errors of a given DAG, in the units of the table."""
