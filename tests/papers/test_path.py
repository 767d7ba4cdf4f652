import numpy as np
import pytest

import tearless

TRUTH = tearless.simulate(8, 1000, degree=1, random_state=1)


def test_bic_picks_the_true_graph_from_a_path_that_grows():
    path = tearless.lambda_path(TRUTH.X)
    assert list(path.lambdas) == sorted(path.lambdas, reverse=True)
    assert len(path.graphs[0].links) < len(path.best.links)
    assert tearless.compare(path.best, TRUTH).shd == 0
    assert path.table.query("best").bic.item() == min(path.bic)


def test_bic_is_that_of_the_refitted_graph():
    path = tearless.lambda_path(TRUTH.X, [0.1, 50])
    X, (n, d) = TRUTH.X - TRUTH.X.mean(axis=0), TRUTH.X.shape
    for graph, bic in zip(path.graphs, path.bic, strict=True):
        parents = [X[:, graph.weights[:, j] != 0] for j in range(d)]
        residuals = [X[:, j] - P @ np.linalg.lstsq(P, X[:, j])[0] for j, P in enumerate(parents)]
        assert bic == pytest.approx(
            n * d * np.log(np.var(residuals)) + len(graph.links) * np.log(n)
        )


def test_each_fit_starts_from_the_one_before():
    first, second = tearless.lambda_path(TRUTH.X, [0.3, 0.1]).graphs
    again = tearless.learn(TRUTH.X, published=True, initial_weights=first.report.raw_weights)
    np.testing.assert_array_equal(second.report.raw_weights, again.report.raw_weights)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lambdas": []}, "list of numbers"),
        ({"lambdas": [[1], 2]}, "number"),
        ({"lambdas": [-1]}, "at least 0"),
        ({"published": False}, "published"),
        ({"lambda1": 0.1}, "lambda1"),
        ({"method": "notears-sobolev"}, "linear"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(tearless.InputError, match=cause):
        tearless.lambda_path(TRUTH.X, **options)
