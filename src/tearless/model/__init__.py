"""Weights, intercepts and standard errors of a given DAG, in the units of the table."""

from tearless.model.weights import Reasons, describe, deviance, estimate

__all__ = ["Reasons", "describe", "deviance", "estimate"]
