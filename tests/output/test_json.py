import dataclasses
import json
import math

import numpy as np
import pytest

import tearless
from tearless.dag.record import Record, Report


def parts(graph):
    found = {f.name: getattr(graph, f.name) for f in dataclasses.fields(Record)}
    return found | {
        "report": {f.name: getattr(graph.report, f.name) for f in dataclasses.fields(Report)}
    }


def test_the_first_format_still_opens(full):
    assert full.names == ["site", "treated", "dose", "pressure", "visits", "größe"]
    assert full.columns[0][:4] == ("site", "category", ("north", "south", "west"), 0)
    assert full.columns[2].missing == 7
    assert full.links[1][:7] == (2, 3, -1.25, "structure", 0, -0.6, 0.05)
    assert full.links[1].confidence == (0.95, 0.8, 0.05, 0.1, -1.4, -1.1)
    assert full.links[4].measure == "mark"
    assert np.argwhere(full.undecided).tolist() == [[1, 4], [4, 1]]
    assert full.lagged_weights[1, 3, 3] == 0.25
    assert full.coefficients("site", "dose")["dose"].to_dict() == {
        "site=south": 1.5,
        "site=west": -0.5,
    }
    assert full.equations[3] == ((120.0,), (9.0,))
    assert full.weak.to_numpy().tolist() == [["größe", "pressure", 0.07, 1]]
    assert full.missed.support.tolist() == [0.55]
    assert (full.model, full.stale, full.edits) == ("linear", True, ("Added 'treated' -> 'site'.",))
    report = full.report
    assert report.options["knowledge"]["required"] == [["site", "dose"]]
    assert report.settings["rho_max"] == math.inf
    assert (report.raw_weights[3, 2], report.raw_lagged_weights[1, 3, 3]) == (0.01, 0.25)
    assert (report.rows, report.h, report.score) == (500, 1e-9, -12.5)
    assert (report.converged, report.timed_out) == (False, True)
    assert report.steps[1] == (10.0, 0.5, 1e-9, 2.5)
    assert report.dropped == (("pressure", "dose", 0.01),)
    assert report.notices == ("7 cells of 'dose' are empty.",)
    assert (report.spreads[:2], report.set_aside) == ((1.0, 2.0), ("id",))


def round_trip(graph, path):
    graph.save(path)
    json.loads(path.read_text(encoding="utf-8"), parse_constant=pytest.fail)
    np.testing.assert_equal(parts(tearless.load(path)), parts(graph))


def test_nothing_is_lost(full, tmp_path):
    round_trip(full, tmp_path / "g.json")


@pytest.mark.parametrize(
    "options", [{}, {"published": True}, {"lags": 1}, {"bootstrap": 5}, {"method": "exact"}]
)
def test_nothing_of_a_fit_is_lost(options, tmp_path):
    data = tearless.simulate(d=6, n=300, categories=0.3).data
    round_trip(tearless.learn(data, **options), tmp_path / "g.json")


def test_a_sparse_graph_makes_a_small_file(tmp_path):
    graph = tearless.Graph.from_edges([(f"x{j}", f"x{j + 1}", 0.5) for j in range(999)])
    graph = dataclasses.replace(graph, report=Report(raw_weights=graph.weights))
    round_trip(graph, tmp_path / "g.json")
    assert (tmp_path / "g.json").stat().st_size < 200_000


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 3', "format 3.*Upgrade"),
        ('"version": 1', '"version": "1"', "damaged: the version"),
        ("tearless-graph", "other", "not a graph that tearless saved"),
        ('"lags": 2,\n', '"lags": 2\n', "damaged, or not JSON"),
        ('"lags": 2,\n', '"lags": 1000000000,\n', "lags is"),
        ('"lag": 2', '"lag": 3', "has the lag 3"),
        ('"lag": 2, ', "", "cycle"),
        ('"target": "site"', '"target": "sight"', "'sight' is no column"),
        (
            '"source": "treated", "target": "site"',
            '"source": "pressure", "target": "site"',
            "cycle",
        ),
        ('"source": "treated", "target": "site"', '"source": "site", "target": "dose"', "repeat"),
        ('"weight": -1.25', '"weight": "big"', "weight cannot be 'big'"),
        ('"weight": -1.25', '"weight": NaN', "weighs nan"),
        ('"weight": -1.25, ', "", "weight"),
        ('"kind": "count"', '"kind": "tally"', "kind cannot be 'tally'"),
        ('"name": "visits"', '"name": "dose"', "one name"),
        ("[[1.5], [-0.5]]", "[[1.5]]", "wrong coefficients"),
        ("[0.3, 0.2]", "[0.3]", "equations"),
        ("[2, 15, 20]", "[2, 15, 99]", "damaged"),
        ('"edges"', '"edgy"', "damaged"),
    ],
)
def test_a_damaged_file_is_refused(first_format, tmp_path, old, new, cause):
    text = first_format.read_text(encoding="utf-8")
    assert old in text
    (tmp_path / "g.json").write_text(text.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(tearless.InputError, match=cause):
        tearless.load(tmp_path / "g.json")


def test_keys_that_a_later_release_adds_are_passed_over(first_format, full, tmp_path):
    text = first_format.read_text(encoding="utf-8").replace('"weight"', '"novel": [1], "weight"')
    (tmp_path / "g.json").write_text(text, encoding="utf-8")
    assert tearless.load(tmp_path / "g.json").links == full.links
