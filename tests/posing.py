"""Small problems for the solvers, and the plain truths that tests hold them to."""

import networkx as nx
import numpy as np

from tearless.solvers.acyclicity import Exponential
from tearless.solvers.losses import ExponentialFamily, LeastSquares
from tearless.solvers.problem import Edges, Problem


def pose(X, lambda1=0.1, loss="l2", h=None, **settings):
    d = X.shape[1]
    nodes = np.arange(d)
    if loss == "l2":
        smooth = LeastSquares(np.cov(X.T, bias=True), nodes)
    else:
        smooth = ExponentialFamily(loss, X.T.copy(), nodes)
    edges = Edges(nodes, nodes, ~np.eye(d, dtype=bool), np.zeros((d, d), dtype=bool))
    return Problem(smooth, h or Exponential(), lambda1, edges, **settings)


def plain_loss(X, W, loss):
    if loss == "l2":
        X = X - X.mean(axis=0)
        return ((X - X @ W) ** 2).sum() / 2 / len(X)
    M = X @ W
    return ((np.logaddexp(0, M) if loss == "logistic" else np.exp(M)) - X * M).sum() / len(X)


def numerical_gradient(function, W, step=1e-6):
    gradient = np.zeros_like(W)
    for index in np.ndindex(W.shape):
        nudge = np.zeros_like(W)
        nudge[index] = step
        gradient[index] = (function(W + nudge) - function(W - nudge)) / (2 * step)
    return gradient


def is_dag(W):
    return np.isfinite(W).all() and nx.is_directed_acyclic_graph(nx.DiGraph(W != 0))
