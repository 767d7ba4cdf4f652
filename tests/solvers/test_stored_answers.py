"""Against what the NOTEARS authors' program gave on tables that we simulated.

A least-squares case stores its covariance, which is all that the score reads of the rows.
"""

from pathlib import Path

import numpy as np
import pytest
from posing import plain_loss

import tearless

ANSWERS = Path(__file__).parent / "answers"


def load(path):
    case = dict(np.load(path))
    if "C" in case:
        values, vectors = np.linalg.eigh(case["C"])
        root = (vectors * np.sqrt(values.clip(0) * len(values))).T
        case["X"] = np.vstack([root, -root])
    return case["X"].astype(float), float(case["lambda1"]), str(case["loss"]), case


def test_scores_and_errors_match_the_authors_over_all_cases():
    excess, ours, theirs = [], 0, 0
    for X, lambda1, loss, case in map(load, sorted(ANSWERS.glob("*.npz"))):
        graph = tearless.learn(X, published=True, lambda1=lambda1, loss=loss)
        raw, authors = graph.report.raw_weights, case["W_authors"]
        F, F_authors = (plain_loss(X, W, loss) + lambda1 * abs(W).sum() for W in (raw, authors))
        assert graph.report.score == pytest.approx(F)
        excess.append(F / F_authors - 1)
        ours += tearless.compare(graph.weights, case["W_true"]).shd
        theirs += tearless.compare(abs(authors) > 0.3, case["W_true"]).shd
    assert len(excess) == 20
    assert np.median(excess) <= 0.005
    assert ours <= 1.1 * theirs


@pytest.mark.parametrize(
    "name", ["er1-d20-gauss", "er2-d10-nopenalty", "logistic-d10", "poisson-d10"]
)
def test_the_authors_call_gives_the_authors_matrix(name):
    X, lambda1, loss, case = load(ANSWERS / f"{name}.npz")
    expected = case["W_authors"] * (abs(case["W_authors"]) >= 0.3)
    # Their solver stops a little short of the optimum: a few hundredths, in its flattest weights.
    np.testing.assert_allclose(tearless.notears_linear(X, lambda1, loss), expected, atol=0.03)
