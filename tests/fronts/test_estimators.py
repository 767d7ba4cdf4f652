import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import tearless
from tearless.estimators import GraphEstimator
from tearless.options.declare import declared
from tearless.options.fitting import METHODS, Options

EXAMPLE = Path(__file__).parents[2] / "examples/greenhouse.csv"
ESTIMATORS = GraphEstimator.__subclasses__()


def test_each_method_has_an_estimator_with_every_option():
    assert sorted(each.method for each in ESTIMATORS) == sorted(METHODS)
    for each in ESTIMATORS:
        assert getattr(tearless, each.__name__) is each
        assert each().get_params().keys() ^ declared(Options).keys() == {
            "method",
            "transform",
            "column_transform",
        }
    assert repr(clone(tearless.DAGMA(lambda1=0.2))) == "DAGMA(lambda1=0.2)"


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_checks(estimator):
    # The checks make some sixty fits, so the networks get one short step each.
    neural = estimator.method.endswith(("mlp", "gnn"))
    quick = {"published": True, "time_limit": 1e-9} if neural else {}
    results = check_estimator(estimator(**quick), on_fail=None, on_skip=None)
    assert not [
        (each["check_name"], each["exception"]) for each in results if each["status"] == "failed"
    ]


def test_the_matrix_lines_up_with_the_input_even_where_columns_are_left_out():
    frame = pd.read_csv(EXAMPLE)
    fitted = tearless.NOTEARS(drop=["variety"]).fit(frame)
    assert list(fitted.feature_names_in_) == list(frame)
    assert fitted.n_features_in_ == 10
    assert fitted.graph_.links == tearless.learn(frame, drop=["variety"]).links
    matrix = pd.DataFrame(fitted.adjacency_matrix_, list(frame), list(frame))
    assert matrix.loc["aphids", "harvest"] == pytest.approx(-0.07, abs=0.02)
    assert not matrix.loc["variety"].any()


def test_a_path_is_read_like_its_frame():
    frame = pd.read_csv(EXAMPLE)
    fitted = pickle.loads(pickle.dumps(tearless.NOTEARS().fit(EXAMPLE)))
    assert fitted.score(EXAMPLE) == pytest.approx(tearless.NOTEARS().fit(frame).score(frame))


TABLES = {
    "path": lambda: EXAMPLE,
    "open file": lambda: io.BytesIO(EXAMPLE.read_bytes()),
    "pandas": lambda: pd.read_csv(EXAMPLE),
    "Arrow": lambda: pyarrow.table(pd.read_csv(EXAMPLE)),
}


@pytest.mark.parametrize("fitted_on", TABLES)
def test_any_kind_of_table_scores_after_any_other_with_columns_left_out(fitted_on):
    rest = pd.read_csv(EXAMPLE).drop(columns="variety")
    expected = tearless.NOTEARS().fit(rest).score(rest)
    fitted = tearless.NOTEARS(drop=["variety"]).fit(TABLES[fitted_on]())
    for table in TABLES.values():
        assert fitted.score(table()) == pytest.approx(expected)


def test_the_score_is_the_density_of_the_implied_gaussian():
    X = tearless.simulate(6, 600, variances="unequal").X + 5
    fitted = tearless.NOTEARS().fit(X[:400])
    intercepts, variances = np.array(fitted.graph_.equations)[:, :, 0].T
    A = np.linalg.inv(np.eye(6) - fitted.adjacency_matrix_)
    implied = stats.multivariate_normal(intercepts @ A, A.T * variances @ A)
    assert fitted.score(X[400:]) == pytest.approx(implied.logpdf(X[400:]).mean())
    assert fitted.score(X[400:401]) == pytest.approx(implied.logpdf(X[400]))


@pytest.mark.parametrize(
    ("loss", "law"),
    [
        ("logistic", lambda eta: stats.bernoulli(1 / (1 + np.exp(-eta)))),
        ("poisson", lambda eta: stats.poisson(np.exp(eta))),
    ],
)
def test_the_score_of_the_other_losses(loss, law):
    X = tearless.simulate(4, 600, mechanism=loss, degree=1, max_weight=0.7).X
    fitted = tearless.NOTEARS(loss=loss).fit(X[:400])
    eta = np.array(fitted.graph_.equations)[:, 0, 0] + X[400:] @ fitted.adjacency_matrix_
    assert fitted.score(X[400:]) == pytest.approx(law(eta).logpmf(X[400:]).sum(axis=1).mean())


def test_a_nonlinear_graph_scores_near_the_true_density():
    a, noise = np.random.default_rng(0).normal(size=(2, 2000))
    X = np.column_stack([a, 2 * np.cos(2 * a) + 0.5 * noise])
    true = (stats.norm.logpdf(a) + stats.norm(0, 0.5).logpdf(0.5 * noise))[1000:].mean()
    assert tearless.NOTEARSSobolev().fit(X[:1000]).score(X[1000:]) == pytest.approx(true, abs=0.06)
    assert tearless.NOTEARS().fit(X[:1000]).score(X[1000:]) == pytest.approx(true, abs=0.06)
    one_way = tearless.Knowledge(required=[("x0", "x1")])
    published = tearless.NOTEARSSobolev(published=True, knowledge=one_way).fit(X[:1000])
    assert published.score(X[1000:]) == pytest.approx(true, abs=0.06)
    assert tearless.NOTEARS(model="linear").fit(X[:1000]).score(X[1000:]) < true - 0.5


def test_a_wild_value_is_missing_to_the_score_as_it_is_to_the_fit():
    X = tearless.simulate(5, 600).X
    wild, blank = X[400:].copy(), X[400:].copy()
    wild[7, 2], blank[7, 2] = 1e6, np.nan
    fitted = tearless.NOTEARS().fit(X[:400])
    assert fitted.score(wild) == fitted.score(blank)
    for keeping in ({"keep_wild": True}, {"published": True}):
        assert tearless.NOTEARS(**keeping).fit(X[:400]).score(wild) < -1e6


def test_new_rows_are_ranked_among_the_rows_that_were_fitted():
    X = np.exp(tearless.simulate(4, 300, scaling="internal").X)
    fitted = tearless.NOTEARS(column_transform="rank").fit(X)
    scores = stats.norm.ppf(stats.rankdata(X, axis=0) / 301)
    plain = tearless.NOTEARS(keep_wild=True).fit(scores)
    top = X[:, 0].argsort()[-20:]
    assert fitted.score(X[top]) == pytest.approx(plain.score(scores[top]))


def test_a_nonlinear_score_does_not_follow_later_changes_to_the_training_rows():
    X = tearless.simulate(4, 300, mechanism="mim").X
    first, second = (tearless.NOTEARSSobolev().fit(X) for _ in range(2))
    rows, expected = X.copy(), first.score(X)
    X[:] = 0.0
    assert pickle.loads(pickle.dumps(second)).score(rows) == expected


def test_a_grid_search_over_a_pipeline_rejects_a_penalty_that_empties_the_graph():
    X = tearless.simulate(6, 300).data
    pipeline = make_pipeline(StandardScaler(), tearless.NOTEARS(published=True))
    search = GridSearchCV(pipeline, {"notears__lambda1": [5.0, 0.02]}, cv=3, error_score="raise")
    assert search.fit(X).best_params_ == {"notears__lambda1": 0.02}


def test_a_grid_search_takes_categories_and_missing_cells():
    search = GridSearchCV(tearless.NOTEARS(), {"penalty": [500, 2]}, cv=3, error_score="raise")
    assert search.fit(pd.read_csv(EXAMPLE)).best_params_ == {"penalty": 2}


@pytest.mark.parametrize(
    ("estimator", "X"),
    [(tearless.NOTEARS(lambda1=-1), np.eye(4)), (tearless.NOTEARS(), [[1, np.inf], [2, 3]])],
)
def test_bad_input_is_an_input_error(estimator, X):
    with pytest.raises(tearless.InputError):
        estimator.fit(X)
