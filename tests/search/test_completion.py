"""Missing cells in a table with few rows for its columns."""

import numpy as np
import pytest

import tearless
from tearless.io.tables.reading import read_table
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.scores.gaussian import Gaussian
from tearless.scores.score import Scores
from tearless.search.completion import completed
from tearless.search.effort import Effort
from tearless.search.refine import refine
from tearless.table.constraints import Constraints
from tearless.table.table import standardized


def test_placing_the_cells_under_the_graph_makes_fewer_errors():
    errors = np.zeros(2)
    for seed in range(3):
        case = tearless.simulate(100, 70, missing=0.1, random_state=seed)
        table, effort = standardized(read_table(case.X, ReadOptions())), Effort(Monitor())
        score = Gaussian.of(table.moments, Constraints.none(100, 100))
        first = refine(Scores(score), [], effort)
        both = first, completed(table, score, first, effort)
        errors += [tearless.compare(each.parents, case).cpdag_shd for each in both]
    assert errors[1] < 0.9 * errors[0]


@pytest.mark.parametrize(("n", "coins"), [(40, False), (10, True)])
def test_pure_noise_stays_under_one_false_edge(n, coins):
    edges = []
    for rng in map(np.random.default_rng, range(8)):
        X = 1.0 * rng.integers(2, size=(n, 30)) if coins else rng.normal(size=(n, 30))
        X[rng.random(X.shape) < 0.1] = np.nan
        edges.append(len(tearless.learn(X).links))
    assert np.mean(edges) < 1


@pytest.mark.parametrize("options", [{}, {"noise": "equal"}, {"bootstrap": 3, "n_jobs": 1}])
def test_categories_and_a_sum_of_columns_give_finite_weights(options):
    frame = tearless.simulate(30, 40, categories=0.2, missing=0.05).data
    a, b = frame.select_dtypes("float").columns[:2]
    graph = tearless.learn(frame.assign(total=frame[a] + frame[b]), **options)
    assert graph.links
    assert np.isfinite(graph.weights).all()


def test_a_resample_may_leave_a_column_constant():
    X = np.random.default_rng(0).normal(size=(12, 7))
    X[:, 6], X[3, 0] = np.arange(12) == 0, np.nan
    graph = tearless.learn(X, bootstrap=10, n_jobs=1)
    assert np.isfinite(graph.weights).all()
    assert not graph.weights[6].any()
