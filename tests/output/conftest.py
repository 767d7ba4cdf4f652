from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tearless


@pytest.fixture(scope="session")
def chain_data():
    """a -> b -> c, whose Gaussian noise leaves both directions open, and a column apart."""
    e = np.random.default_rng(0).normal(size=(4, 1000))
    b = 1.5 * e[0] + e[1]
    return pd.DataFrame({"a": e[0] + 3, "b": b - 1, "c": e[2] - b, "far apart": e[3]})


@pytest.fixture(scope="session")
def chain(chain_data):
    return tearless.learn(chain_data)


@pytest.fixture(scope="session")
def first_format():
    """Saved by the first release, with every field in use. Never regenerate it."""
    return Path(__file__).with_name("format_1.json")


@pytest.fixture(scope="session")
def full(first_format):
    return tearless.load(first_format)


@pytest.fixture(scope="session")
def awkward_names():
    return [
        'say "when"',
        "it's",
        "</script><img src=x onerror=\"document.title='ran'\">",
        "R&amp;D ]]> <b>",
        "=1+1",
        "'=guarded",
        "-minus",
        "@home",
        "$a^{b$ $css",
        "two\nlines",
        "car\rriage",
        "back\\slash \\N",
        "comma, semi; colon: 100%",
        " padded ",
        "größe µ",
        "a -> b",
        "{node}",
        "node",
        "NA",
        "007",
    ]


@pytest.fixture(scope="session")
def arrows():
    """A graph's edges by name. An undecided one is the set of its ends."""

    def arrows(graph):
        ends = [(graph.label(e.source, e.lag), graph.label(e.target)) for e in graph.links]
        return {p if e.reason else frozenset(p) for p, e in zip(ends, graph.links, strict=True)}

    return arrows
