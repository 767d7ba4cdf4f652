"""Each format gives the table that the frame itself does, and others are refused by name."""

import bz2
import gzip
import io
import json
import pickle
import sqlite3
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyreadstat
import pytest
import scipy.io
import scipy.sparse

from tearless import NOTEARS, InputError, learn


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


WRITERS = {
    "zip": lambda f, path: zipped(
        path, {"README.md": "", "d/t.csv": f.to_csv(index=False), "__MACOSX/d/._t.csv": ""}
    ),
    "zipped Parquet": lambda f, path: zipped(path, {"t.parquet": f.to_parquet()}),
    "bzip2, level 1": lambda f, path: path.write_bytes(
        bz2.compress(f.to_csv(index=False).encode(), 1)
    ),
    "JSON Lines": lambda f, path: f.to_json(path, orient="records", lines=True),
    "JSON Lines, gzip": lambda f, path: f.to_json(
        path, orient="records", lines=True, compression="gzip"
    ),
    "Feather": lambda f, path: f.to_feather(path),
    "Stata 14": lambda f, path: f.to_stata(path, write_index=False, version=118),
    "Stata 10": lambda f, path: f.to_stata(path, write_index=False, version=114),
    "SPSS": lambda f, path: pyreadstat.write_sav(f, path),
    "SAS transport": lambda f, path: pyreadstat.write_xport(f, path),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_format_gives_the_table(form, clinic, read, same, tmp_path):
    frame = clinic.rename(columns={"coût": "cost"}).astype({"died": int})
    WRITERS[form](frame, tmp_path / "t")
    same(read(tmp_path / "t"), read(frame))
    same(read(io.BytesIO((tmp_path / "t").read_bytes())), read(frame))


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_that_is_cut_short_is_refused(form, chain, read, tmp_path):
    WRITERS[form](chain, tmp_path / "t")
    with pytest.raises(InputError):
        read(io.BytesIO((tmp_path / "t").read_bytes()[:333]))


def test_json_lines_as_python_writes_them(chain, read, same):
    chain.loc[3:4, "b"] = np.nan
    records = [{"a": a, "in": {"deep": {"b": b}}} for a, b in zip(chain.a, chain.b, strict=True)]
    records[4]["in"]["deep"]["b"] = "NA"
    lines = io.StringIO("\r\n".join(map(json.dumps, records)))
    same(read(lines), read(chain[["a", "b"]].rename(columns={"b": "in.deep.b"})))
    with pytest.raises(InputError, match="JSON Lines: line 1 is no record"):
        read(io.StringIO("# an export\n" + lines.getvalue()))


def test_spss_portable(chain, read, same, tmp_path):
    pyreadstat.write_por(chain := chain.rename(columns=str.upper), tmp_path / "t")
    same(read(tmp_path / "t"), read(chain))


def test_value_labels_make_categories(read, rng, tmp_path):
    frame = pd.DataFrame(rng.integers(1, 4, (90, 3)), columns=["region", "pain", "trust"])
    labels = {
        "region": {1: "west", 2: "NA", 3: "east"},
        "pain": {1: "low", 2: "medium", 3: "high"},
        "trust": {1: "never", 3: "always"},
    }
    how = {"variable_value_labels": labels, "variable_measure": {"pain": "ordinal"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", **how)
    assert [column[1:3] for column in read(tmp_path / "t.sav").columns] == [
        ("category", ("west", "NA", "east")),
        ("ordinal", ("low", "medium", "high")),
        ("ordinal", ()),
    ]
    table = read(tmp_path / "t.sav", missing=[3], types={"pain": "continuous"})
    assert table.columns[0][2:4] == (("west", "NA"), (frame.region == 3).sum())
    np.testing.assert_array_equal(table.rows[:, 1], frame.pain.where(frame.pain < 3))


@pytest.mark.parametrize("layout", ["csr_array", "csc_matrix", "coo_array"])
def test_sparse_matrices(layout, read, rng, same, small_chunks, tmp_path):
    X = rng.poisson(0.3, (2500, 4))
    sparse = getattr(scipy.sparse, layout)(X)
    scipy.sparse.save_npz(tmp_path / "t.npz", sparse)
    frame = pd.DataFrame(X).add_prefix("x").astype(pd.SparseDtype(int, 0))
    for data in (sparse, tmp_path / "t.npz", frame):
        same(read(data, drop=["x1"]), read(X, drop=["x1"]))


def test_anndata(chain, read, same, tmp_path):
    anndata = pytest.importorskip("anndata")
    obs, var = (pd.DataFrame(index=names.astype(str).astype(object)) for names in chain.axes)
    cells = anndata.AnnData(scipy.sparse.csr_matrix(chain.to_numpy()), obs, var)
    cells.write_h5ad(tmp_path / "t.h5ad")
    for data in (cells, tmp_path / "t.h5ad", anndata.read_h5ad(tmp_path / "t.h5ad", backed="r")):
        same(read(data), read(chain))
    same(read(cells[:50, :2]), read(chain.iloc[:50, :2]))


def test_estimators_take_what_learn_takes(chain):
    anndata = pytest.importorskip("anndata")
    expected = NOTEARS().fit(chain)
    sparse = scipy.sparse.csr_array(chain.to_numpy())
    for X in (
        pa.table(chain),
        anndata.AnnData(chain.rename(index=str)),
        chain.to_dict("list"),
        sparse,
    ):
        fitted = NOTEARS().fit(X)
        np.testing.assert_allclose(fitted.adjacency_matrix_, expected.adjacency_matrix_)
        assert fitted.score(X) == pytest.approx(expected.score(chain))
        assert X is sparse or fitted.feature_names_in_.tolist() == list(chain)
    fitted = NOTEARS(sample_size=1000).fit(chain.cov())
    np.testing.assert_allclose(fitted.adjacency_matrix_, expected.adjacency_matrix_)
    assert fitted.score(chain) == pytest.approx(expected.score(chain), abs=0.02)


def in_tar(_, path):
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))


def in_sqlite(frame, path):
    frame.to_sql("t", database := sqlite3.connect(path))
    database.close()


OTHERS = {
    "ARFF": lambda _, path: path.write_text("% iris\n\n@RELATION r\n@attribute a real\n@data\n1\n"),
    "JSON format": lambda f, path: f.to_json(path, orient="records"),
    "JSON form": lambda f, path: f.to_json(path, indent=1),
    "the JSON": lambda _, path: path.write_text("[1.5, 2]\n[3, 4]\n"),
    "ORC": lambda f, path: pyarrow.orc.write_table(pa.table(f), path),
    "LZ4": lambda f, path: path.write_bytes(pa.compress(f.to_csv().encode(), "lz4", True)),
    "HTML": lambda f, path: f.head().to_html(path),
    "MATLAB": lambda f, path: scipy.io.savemat(path, {"X": f.to_numpy()}),
    "pickle": lambda f, path: path.write_bytes(pickle.dumps(f)),
    "R data": lambda _, path: path.write_bytes(gzip.compress(b"X\n\0\0\0\3\0\4\3\1")),
    "SQLite": in_sqlite,
    "tar": in_tar,
    "holds 'a.csv', 'b.csv'": lambda _, path: zipped(path, {"a.csv": "", "b.csv": ""}),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_formats_are_refused_by_name(name, chain, read, tmp_path):
    OTHERS[name](chain, tmp_path / "t.mat")
    with pytest.raises(InputError, match=name):
        read(tmp_path / "t.mat")


def test_a_hidden_sheet_is_read_only_by_name(chain, read, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        chain.head(90).to_excel(book, sheet_name="old", index=False)
        chain.head(30).to_excel(book, sheet_name="new", index=False)
        book.sheets["old"].sheet_state = "hidden"
    assert read(tmp_path / "t.xlsx").moments.n == 30
    assert read(tmp_path / "t.xlsx", sheet="old").moments.n == 90


def test_a_column_that_some_parquet_files_lack_is_missing_there(chain, read, same, tmp_path):
    chain[:400].drop(columns="c").to_parquet(tmp_path / "1.parquet")
    chain[400:].drop(columns="a").to_parquet(tmp_path / "2.parquet")
    chain.loc[:399, "c"] = chain.loc[400:, "a"] = np.nan
    same(read(tmp_path), read(chain))


def triangle(C, separator):
    rows = [separator.join(map(repr, row[: k + 1])) for k, row in enumerate(C.to_numpy().tolist())]
    return "\n".join([separator.join(C), *rows])


MATRICES = {
    "frame": lambda C: C,
    "with row names": lambda C: io.StringIO(C.to_csv()),
    "without": lambda C: io.StringIO(C.to_csv(index=False)),
    "lower": lambda C: io.StringIO(C.where(np.tri(3, dtype=bool)).to_csv()),
    "upper": lambda C: io.StringIO(C.where(np.tri(3, dtype=bool).T).to_csv()),
    "ragged": lambda C: io.StringIO(triangle(C, ",")),
}


@pytest.mark.parametrize("layout", MATRICES)
def test_a_covariance_matrix_needs_its_sample_size(layout, chain, read):
    with pytest.raises(InputError, match="`sample_size`"):
        read(MATRICES[layout](chain.cov()))
    table = read(MATRICES[layout](chain.cov()), sample_size=1000, drop=["b"])
    assert (table.names, table.moments.n, len(table.rows)) == (["a", "c"], 1000, 0)
    np.testing.assert_allclose(table.moments.C, chain[["a", "c"]].cov(ddof=0))


@pytest.mark.parametrize("diagonal", [1, "", "-"])
def test_correlations_as_a_journal_prints_them(diagonal, clinic, read):
    R = clinic.drop(columns="site").corr()
    printed = R.where(np.tri(4, dtype=bool)).astype(object).mask(np.eye(4, dtype=bool), diagonal)
    printed.loc["Mean"], printed.loc["SD"] = [1, 2500, 0.4, 3], [1.3, 700, 0.5, 1.7]
    with pytest.raises(InputError, match="`sample_size`"):
        read(io.StringIO(printed.to_csv()))
    table = read(io.StringIO(printed.to_csv()), sample_size=300)
    np.testing.assert_allclose(table.moments.C, R * 299 / 300)


def test_a_square_matrix_may_state_its_sample_size(chain, read):
    moments = read(io.StringIO("1000\n" + chain.cov().to_csv(sep="\t", index=False))).moments
    np.testing.assert_allclose(moments.C, chain.cov(ddof=0))


@pytest.mark.parametrize(("top", "separator"), [("", "\t"), ("// a remark\n/covariance\n", " ")])
def test_tetrads_layout_states_the_sample_size(top, separator, chain, read):
    table = read(
        io.StringIO(f"{top}1000\n{triangle(chain.cov(), separator)}\n"), columns=["a", "b"]
    )
    assert table.moments.n == 1000
    np.testing.assert_allclose(table.moments.C, chain[["a", "b"]].cov(ddof=0))


@pytest.mark.parametrize("options", [{}, {"published": True}, {"method": "exact"}])
def test_a_covariance_matrix_gives_the_graph_of_its_rows(options, chain):
    graph = learn(chain.cov(), sample_size=1000, **options)
    np.testing.assert_allclose(graph.weights, learn(chain, **options).weights, atol=1e-6)
    assert graph.report.rows == 1000


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.ones((9, 2)), {}, "not square"),
        ([[1, 0.5], [0.2, 1]], {}, "'x0' and 'x1' differs from its mirror image"),
        ([[1, 2], [2, 1]], {}, "beyond 1"),
        ([[1, 0], [0, 0]], {}, "not above 0"),
        ([[1, np.nan], [np.nan, 1]], {}, "not a finite number"),
        ([[1, 0.9, 0.9], [0.9, 1, 0], [0.9, 0, 1]], {}, "not positive semidefinite"),
        (np.eye(2), {"bootstrap": 5}, "needs the rows"),
        (np.eye(2), {"lags": 1}, "`lags` needs the rows"),
    ],
)
def test_what_a_matrix_cannot_be_or_do_is_refused(matrix, options, message):
    with pytest.raises(InputError, match=message):
        learn(matrix, sample_size=50, **options)
