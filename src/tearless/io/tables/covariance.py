"""A covariance or correlation matrix in place of the rows."""

import numpy as np

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.errors import InputError
from tearless.io.sources.block import Block, joined
from tearless.io.sources.source import Source, choose
from tearless.options import ReadOptions
from tearless.table.moments import Moments
from tearless.table.table import Table

_ROUNDING = 0.006  # of a correlation that is printed with two decimals
_SUMMARIES = 4  # rows beside a matrix, such as the means and standard deviations


def from_covariance(source: Source, options: ReadOptions, needs_rows: bool) -> Table:
    """A table with moments and no rows. `source` holds the whole matrix."""
    asked = [
        name for name in ("lags", "time", "series", "transform", "types") if getattr(options, name)
    ]
    if asked or needs_rows:
        purpose = f"`{asked[0]}`" if asked else "A bootstrap, or this method or loss,"
        raise InputError(f"{purpose} needs the rows, which a covariance matrix does not hold.")
    n = options.sample_size or source.sample_size or 0
    if n < 2:
        raise InputError(f"The sample size is {n}, and must be at least 2.")
    block = joined(list(source.each(lambda block: block)) or [Block.empty()])
    matrix = _square(block, source.names)
    chosen, names, left_out = choose(source.names[-len(matrix) :], options)
    _check_entries(matrix, source.names[-len(matrix) :])
    C, notices = _semidefinite(_mirrored(matrix)[np.ix_(chosen, chosen)])
    if (C.diagonal() == 1).all():
        notices.append("The matrix holds correlations, so weights are in standard deviations.")
    notices.append(
        f"Read a matrix that stands for {n:,} rows. Without the rows every relation is taken to "
        "be linear, and every mean to be 0."
    )
    d = len(names)
    moments = Moments(n, np.zeros(d), C * (1 - 1 / n), np.arange(d + 1), np.ones(d, np.int64))
    return Table(
        tuple(map(Column, names)),
        moments,
        np.empty((0, d)),
        notices=(*source.notices, *notices),
        set_aside=tuple(left_out),
    )


def is_covariance(rows: Block, names: list[str]) -> bool:
    """Whether these rows are square and symmetric, with no correlation beyond 1."""
    if not 1 < rows.size <= len(names) + _SUMMARIES:
        return False
    try:
        X = _square(rows, names)
        if len(X) < 2 or abs(X[0, 1] - X[1, 0]) > _ROUNDING * (abs(X[0, 0]) + abs(X[1, 1])):
            return False  # This spares nearly every square table of data the full check.
        _check_entries(X, [""] * len(X))
    except InputError:
        return False
    return True


def _square(block: Block, names: list[str]) -> Floats:
    """The matrix. If its rows are named, those of other names, such as "Mean", are left out."""
    n, d = block.numbers.shape
    codes, labels = block.words.get(0, ([], []))
    row_of = {labels[code]: k for k, code in enumerate(codes) if code >= 0}
    rows = [row_of.get(name, block.size) for name in names[1:]]
    # A triangle without its diagonal has a row that is blank, and so was skipped.
    if d > 2 and rows.count(n) <= (d > 3):
        matrix = np.vstack([block.numbers[:, 1:], np.full(d - 1, np.nan)])[rows]
    elif n and d - n in (0, 1):
        matrix = block.numbers[:, -n:]
    else:
        raise InputError(
            f"`sample_size` is for a covariance or correlation matrix, but {n:,} rows and {d:,} "
            "columns are not square. Leave it out for a table of rows."
        )
    if len(matrix) > 2 and np.isnan(matrix.diagonal()).all():  # as journals print correlations
        return np.where(np.eye(len(matrix)), 1.0, matrix)
    return matrix


def _mirrored(matrix: Floats) -> Floats:
    """One triangle is enough."""
    C = np.where(np.isnan(matrix), matrix.T, matrix)
    return C / 2 + C.T / 2


@np.errstate(all="ignore")
def _check_entries(matrix: Floats, names: list[str]) -> None:
    spread = np.sqrt(matrix.diagonal())
    unit = spread * spread[:, None]
    faults = {
        "is not a finite number": ~np.isfinite(_mirrored(matrix)),
        "is a variance, and not above 0": np.diag(~(spread > 0)),
        "differs from its mirror image": abs(matrix - matrix.T) > 2 * _ROUNDING * unit,
        "makes a correlation beyond 1": abs(matrix) > (1 + _ROUNDING) * unit,
    }
    for fault, cells in faults.items():
        for i, j in np.argwhere(cells)[:1]:
            raise InputError(
                f"This is no covariance matrix: the entry for {names[i]!r} and {names[j]!r} "
                f"{fault}."
            )


def _semidefinite(C: Floats) -> tuple[Floats, list[str]]:
    """Rounding can give a matrix a negative eigenvalue. Its correlations then shrink a little."""
    spread = np.sqrt(C.diagonal())
    least = np.linalg.eigvalsh(C / spread / spread[:, None])[0]
    if least > -1e-10:
        return C, []
    if least < -_ROUNDING * np.sqrt(len(C)):
        raise InputError(
            f"No rows could have this matrix: it is not positive semidefinite (eigenvalue "
            f"{least:.2g}). Correlations that each use other rows, or a slip, can cause that."
        )
    shrunk = C / (1 - 2 * least)
    np.fill_diagonal(shrunk, C.diagonal())
    return shrunk, [f"Shrank the correlations by {-2 * least:.1e} to make them consistent."]
