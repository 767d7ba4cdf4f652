"""Rows of data as CSV. Arrow writes numbers ten times as fast as pandas does."""

import io
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.csv

from tearless.io.csv_cells import guarded, line

if TYPE_CHECKING:
    from pandas import DataFrame


def write(frame: "DataFrame") -> bytes:
    columns, labels = [], set[str]()
    for _, column in frame.items():
        if column.dtype.kind not in "fiu":
            spelt = {level: guarded(level) for level in column.dropna().unique()}
            labels.update(spelt.values())
            column = column.map(spelt)
        columns.append(pa.array(column))
    # Arrow quotes all text or none.
    quoting = "none" if all(line([label]) == f"{label}\n" for label in labels) else "needed"
    file = io.BytesIO()
    file.write(line(map(guarded, frame.columns)).encode(errors="backslashreplace"))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    pyarrow.csv.write_csv(pa.table(columns, list(map(str, range(len(columns))))), file, options)
    return file.getvalue()
