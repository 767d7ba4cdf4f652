"""`n_jobs` and `random_state` mean what they mean in scikit-learn."""

import os
from contextlib import ExitStack

import joblib
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  # Its BLAS has to be there before a limit is set.
from threadpoolctl import threadpool_info, threadpool_limits

import tearless
from tearless import learning
from tearless.options.running import cores
from tearless.solvers import blas
from tearless.solvers.threads import Threads

X = tearless.simulate(5, 60).X


@pytest.mark.parametrize("n_jobs", [-1, -2, -99, 1, 3])
def test_cores_are_counted_as_by_joblib(n_jobs):
    assert cores(n_jobs) == joblib.effective_n_jobs(n_jobs)
    assert tearless.NOTEARS(n_jobs=n_jobs, bootstrap=2).fit(X).graph_.links


def test_a_limit_on_the_process_outranks_the_hosts_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    assert cores(None) == cores(-1) == Threads(None).count <= 3


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize(("callers", "allowed", "used"), [(3, 1, 1), (1, 64, 1)])
def test_blas_keeps_to_a_containers_cores_and_to_the_callers_limit(
    monkeypatch, callers, allowed, used
):
    seen, fit = [], learning.fit_table
    monkeypatch.setattr(joblib, "cpu_count", lambda: allowed)
    monkeypatch.setattr(learning, "fit_table", lambda *a: seen.append(blas_threads()) or fit(*a))
    with threadpool_limits(callers, "blas"):
        tearless.learn(X)
        assert (seen, blas_threads()) == ([{used}], {callers})


def test_limits_on_blas_may_end_in_any_order():
    with threadpool_limits(3, "blas"), ExitStack() as first:
        first.enter_context(blas.at_most(1))
        with blas.at_most(2):
            assert blas_threads() == {1}
            first.close()
            assert blas_threads() == {2}
        assert blas_threads() == {3}


@pytest.mark.parametrize("bad", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"random_state": "1"}])
def test_other_values_are_refused(bad):
    with pytest.raises(tearless.InputError, match=next(iter(bad))):
        tearless.learn(X, **bad)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng, None])
def test_a_generator_yields_a_seed_that_the_report_keeps(make):
    def learn(state):
        return tearless.NOTEARS(random_state=state, bootstrap=5).fit(X).graph_

    make = make or np.random.seed  # None stands for the global generator.
    state = make(1)
    first, second, again = learn(state), learn(state), learn(make(1))
    assert first.links == again.links != second.links
    assert learn(first.report.options["random_state"]).links == first.links
    assert (
        tearless.simulate(3, random_state=make(1)).X == tearless.simulate(3, random_state=make(1)).X
    ).all()
