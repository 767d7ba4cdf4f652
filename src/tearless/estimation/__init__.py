"""Weights, intercepts and standard errors of a given DAG, in the units of the table."""

from tearless.estimation.local_search import improve
from tearless.estimation.weights import describe, deviance, estimate

__all__ = ["describe", "deviance", "estimate", "improve"]
