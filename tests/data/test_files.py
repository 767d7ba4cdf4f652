import bz2
import gzip
import io
import lzma
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tearless import InputError


def with_line(text, position, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:position], line + "\n", *lines[position:]])


def european(frame):
    return frame.to_csv(index=False, sep=";", decimal=",")


def with_cost(frame, form):
    return frame.assign(coût=frame["coût"].map(form, na_action="ignore"))


TEXTS = {
    "tabs": lambda f, _: f.to_csv(index=False, sep="\t"),
    "bars": lambda f, _: f.to_csv(index=False, sep="|"),
    "spaces": lambda f, _: f.to_csv(index=False, sep=" ", na_rep="NA"),
    "decimal commas": lambda f, _: european(f),
    "quoted decimal commas": lambda f, _: f.to_csv(index=False, decimal=","),
    "thousands": lambda f, _: with_cost(f, "{:,.2f}".format).to_csv(index=False),
    "thousands points": lambda f, _: european(
        with_cost(f, lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", "."))
    ),
    "all quoted": lambda f, _: f.to_csv(index=False, quoting=1),
    "padded quotes": lambda f, _: f.to_csv(index=False, quoting=1).replace(",", ", "),
    "padded": lambda _, t: t.replace(",", " , "),
    "typographic minus": lambda _, t: t.replace("-", "−"),
    "crlf": lambda _, t: t.replace("\n", "\r\n"),
    "cr": lambda _, t: t.replace("\n", "\r"),
    "no last line end": lambda _, t: t.rstrip(),
    "title": lambda _, t: "Trial 7, second wave\n\n" + t,
    "padded title": lambda f, _: "Trial 7;;;;\nExported;2024-01-31;;;\n;;;;\n" + european(f),
    "comments": lambda _, t: with_line("# made by a script\n" + t, 50, "# pause, then, more"),
    "sep line": lambda f, _: "sep=;\n" + european(f),
    "groups above names": lambda _, t: "given,given,where,outcome,outcome\n" + t,
    "units below names": lambda _, t: with_line(t, 1, "mg,EUR,,,per year"),
    "empty rows": lambda _, t: with_line(with_line(t, 9, ""), 20, "   ") + ",,,,\n\n",
    "footer": lambda _, t: t + "\nSource: the clinic\n",
    "totals": lambda _, t: t + "Total,600000,,,900\n",
    "trailing separator": lambda _, t: t.replace("\n", ",\n"),
    "pandas index": lambda f, _: f.to_csv(),
    "row names of R": lambda f, _: f.to_csv(index_label=False),
    **{
        f"mark {mark}": lambda f, _, mark=mark: f.to_csv(index=False, na_rep=mark)
        for mark in ["NA", "n/a", "NaN", "null", "?", "*", ".", "-", "None", "#DIV/0!"]
    },
}


@pytest.mark.parametrize("variant", TEXTS)
def test_a_dialect_gives_the_clean_table(variant, clinic, read, same, tmp_path):
    (tmp_path / "t").write_bytes(TEXTS[variant](clinic, clinic.to_csv(index=False)).encode())
    same(read(tmp_path / "t"), read(clinic))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(encoding, clinic, read, same):
    same(read(io.BytesIO(european(clinic).encode(encoding))), read(clinic))


def test_a_guessed_encoding_is_reported_and_can_be_given(chain, read):
    data = chain.rename(columns={"a": "возраст"}).to_csv(index=False).encode("cp1251")
    assert "`encoding`" in read(io.BytesIO(data)).notices[0]
    assert read(io.BytesIO(data), encoding="cp1251").names[0] == "возраст"
    with pytest.raises(InputError, match="`encoding`"):
        read(io.BytesIO(data), encoding="utf-8")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, bytes])
def test_standard_input_and_compression(pack, clinic, read, same, monkeypatch):
    data = pack(clinic.to_csv(index=False).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    same(read("-"), read(clinic))


def test_frames_and_binary_files(clinic, read, same, tmp_path):
    clinic.set_axis(np.arange(300) ** 2).to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["a cover sheet"]}).to_excel(book, sheet_name="cover")
        clinic.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    for data in [
        tmp_path / "t.parquet",
        io.BytesIO((tmp_path / "t.parquet").read_bytes()),
        str(tmp_path / "t.xlsx"),
        pl.from_pandas(clinic),
        pa.Table.from_pandas(clinic),
        clinic.convert_dtypes(),
        clinic.astype(object),
        clinic.astype({"site": "category"}),
        clinic.to_dict("list"),
    ]:
        same(read(data), read(clinic))
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read(tmp_path / "t.xlsx", sheet="dat")


def test_arrays(chain, read, same, tmp_path):
    X = chain.to_numpy()
    np.save(tmp_path / "t.npy", X)
    np.savetxt(tmp_path / "t.txt", X, fmt="%26.17e", header="x0 x1 x2")
    np.savetxt(tmp_path / "t.csv", X, delimiter=",")
    expected = read(X)
    assert expected.names == ["x0", "x1", "x2"]
    for data in [X.tolist(), np.asfortranarray(X), *tmp_path.iterdir()]:
        same(read(data), expected)
        same(read(data, as_published=True), expected)
    assert read(np.ma.masked_greater(X, 3)).columns[1].missing == (X[:, 1] > 3).sum()


def test_headers_are_told_from_data(clinic, chain, read):
    def table(frame, **how):
        return read(io.StringIO(frame.to_csv(index=False, **how)))

    for frame in (clinic, clinic[["site", "died"]]):
        assert table(frame).names == list(frame)
        assert table(frame, header=False).moments.n == len(frame)
        assert "no header" in table(frame, header=False).notices[0]
    for names in (["0", "1", "2"], ["2019", "2020", "2021"], ["a", "1", "2"]):
        assert table(chain, header=names).names == names


def test_the_layout_can_be_given(chain, read):
    text = "1;2;3\n" + chain.to_csv(index=False, header=["10", "5", "7"], sep=":")
    table = read(io.StringIO(text), skip=1, header=True, separator=":")
    assert (table.names, table.moments.n) == (["10", "5", "7"], 1000)


def test_names_survive(chain, read, tmp_path):
    names = ['a "b", c; d', "=1+1\n<i>", "温度 °C"]
    chain.to_csv(tmp_path / "t.csv", index=False, header=names)
    assert read(tmp_path / "t.csv").names == names


def test_an_open_decimal_mark_is_asked_for(read, rng):
    rows = [f"{a},{b};{c}\n" for a, b, c in rng.integers(100, 999, (30, 3))]
    with pytest.raises(InputError, match="`decimal`"):
        read(io.StringIO("a;b\n" + "".join(rows)))
    means = [read(io.StringIO("a;b\n" + "".join(rows)), decimal=m).moments.mean[0] for m in ",."]
    assert means[1] == pytest.approx(1000 * means[0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,oops,3", "Column 'b', line 702, holds 'oops'"),
        ("1,2,-inf", "Column 'c', line 702, is infinite"),
        ('1,2,"3', "quote on line 702 is never closed"),
        ("1,2", "Line 702 has 2 fields"),
        ("1,2,3,4", "Line 702 has 4 fields"),
    ],
)
def test_a_bad_line_is_named(line, message, chain, read, small_chunks):
    text = with_line(with_line(chain.to_csv(index=False), 5, ""), 701, line)
    with pytest.raises(InputError, match=message):
        read(io.StringIO(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "0 rows"),
        (b"a,b\n1,2\n", "1 row"),
        (b"a,b,a\n1,2,3\n4,5,7\n", "2 columns are named 'a'"),
        (b"a,b\n1,2\n1,2\n", "no column to learn from"),
        (gzip.compress(b"a,b\n1,2\n" * 50)[:-10], "Cannot read"),
        (b"PK\x03\x04 cut short", "not a zip file"),
        (b"PAR1\x15 cut short", "Parquet"),
        (b"\x93NUMPY cut short", "Cannot read"),
        (bytes(range(256)) * 9, "no text"),
    ],
)
def test_a_bad_file_is_refused(content, message, read, tmp_path):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        (np.ones(5), r"shape \(5,\)"),
        (np.ones((5, 0)), "no columns"),
        (np.ones((5, 2), complex), "Complex"),
        ([[1, 2], [3]], "differ in length"),
        (None, "NoneType"),
    ],
)
def test_what_is_no_table_is_refused(data, message, read):
    with pytest.raises(InputError, match=message):
        read(data)


def test_pickled_arrays_are_not_loaded(read, tmp_path):
    np.save(tmp_path / "t.npy", np.array([[{}, 1], [2, 3]], dtype=object))
    with pytest.raises(InputError, match="Cannot read"):
        read(tmp_path / "t.npy")


def test_a_file_is_read_without_pandas(clinic, tmp_path):
    clinic.to_csv(tmp_path / "t.csv")
    code = (
        "import sys; from tearless.io.tables.reading import ReadOptions, read_table;"
        "read_table('t.csv', ReadOptions()); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("at", [5, 7, 9])
def test_one_ragged_row_does_not_hide_the_separator(at, chain, read):
    lines = chain.head(8).to_csv(index=False).splitlines()
    lines.insert(at, "1,2")
    with pytest.raises(InputError, match=f"Line {at + 1} has 2 fields"):
        read(io.BytesIO("\n".join(lines).encode()))
