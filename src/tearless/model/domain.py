"""Which values a loss can model."""

import numpy as np

from tearless.errors import InputError
from tearless.table.table import Table


def check_values(table: Table, loss: str) -> None:
    if loss == "l2":
        return
    X, d = table.rows, table.moments.d
    unsuited = (X != 0) & (X != 1) if loss == "logistic" else (X < 0) | (np.round(X) != X)
    unsuited &= ~np.isnan(X)
    needs = "0 and 1" if loss == "logistic" else "whole numbers from 0 up"
    for column in table.columns:
        if column.kind == "category":
            raise InputError(f"loss={loss!r} needs {needs}, but {column.name!r} is a category.")
    if unsuited.any():
        row, j = np.argwhere(unsuited)[0]
        name = table.names[j % d]
        raise InputError(f"loss={loss!r} needs {needs}, but {name!r} holds {X[row, j]:g}.")
