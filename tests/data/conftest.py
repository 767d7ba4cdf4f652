import numpy as np
import pandas as pd
import pytest

from tearless.io.tables.reading import read_table
from tearless.options import Options


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def read():
    """`read_table`, with its own arguments and the options given alike."""

    def read(data, **given):
        own = {
            k: given.pop(k) for k in ("seed", "keep_rows", "as_published", "client") if k in given
        }
        return read_table(data, Options.checked(given), **own)

    return read


@pytest.fixture
def chain(rng):
    a, e2, e3 = rng.standard_normal((3, 1000))
    b = 1.5 * a + e2
    return pd.DataFrame({"a": a, "b": b, "c": -b + e3})


@pytest.fixture
def clinic(rng):
    """Numbers, a category, a boolean and a count, with a few blanks."""
    n = 300
    site = rng.choice(["Zürich", "north", "south side"], n, p=[0.5, 0.3, 0.2])
    dose = (rng.standard_normal(n) + 2 * (site == "north")).round(3)
    cost = (2000 + 500 * dose + rng.normal(0, 300, n)).round(2)
    cost[5::40] = np.nan
    died = dose + rng.standard_normal(n) > 1
    columns = {"dose": dose, "coût": cost, "site": site, "died": died, "visits": rng.poisson(3, n)}
    return pd.DataFrame(columns)


@pytest.fixture
def same():
    def same(table, other, rtol=1e-9):
        # A frame's category declares its reference, and a file does not.
        assert [c._replace(reference=0) for c in table.columns] == [
            c._replace(reference=0) for c in other.columns
        ]
        assert table.moments.n == other.moments.n
        spread = np.sqrt(other.moments.C.diagonal())
        assert abs((table.moments.mean - other.moments.mean) / spread).max() < rtol
        assert abs((table.moments.C - other.moments.C) / np.outer(spread, spread)).max() < rtol
        np.testing.assert_allclose(table.rows, other.rows, rtol=rtol)

    return same


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a table of a few thousand rows take the path of one that is too large for memory."""
    monkeypatch.setattr("tearless.io.tables.survey.SAMPLE_ROWS", 500)
    monkeypatch.setattr("tearless.io.sources.delimited.CHUNK", 2**12)
    monkeypatch.setattr("tearless.table.panels.BLOCK_CELLS", 1)
    monkeypatch.setattr("tearless.io.tables.gathering._IN_MEMORY", 1)


@pytest.fixture
def links():
    """A graph's pairs of names, whichever way they point."""
    return lambda graph: {
        "-".join(sorted(graph.names[k] for k in (edge.source, edge.target))) for edge in graph.links
    }
