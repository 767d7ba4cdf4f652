"""A covariance matrix in Tetrad's layout: the sample size, the names, and the lower triangle."""

import re
from dataclasses import replace

import numpy as np

from tearless.errors import InputError
from tearless.io.sources.memory import from_columns
from tearless.io.sources.source import Source
from tearless.io.sources.text import split_names
from tearless.options import ReadOptions

_NUMBER = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_GAP, _END = rb"[ \t,;]+", rb"[ \t,;]*[\r\n]\s*"
_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?i:/covariance\s+)?(?:(?P<size>\d+)%b)?(?P<names>[^\r\n]+)[\r\n]\s*"
    rb"(?=%b%b%b%b%b[ \t]*[,;]?(?:[\r\n]|\Z))" % (_END, _NUMBER, _END, _NUMBER, _GAP, _NUMBER)
)


def is_triangle(head: bytes) -> bool:
    """Whether several names are followed by a line of one number, and then a line of two."""
    start = _START.match(head)
    return bool(start and len(_names(start)) > 1 and (start["size"] or b"," * 2 not in head))


def from_triangle(data: bytes, options: ReadOptions) -> Source:
    start = _START.match(data)
    assert start
    names, cells = _names(start), re.findall(rb"[^\s,;]+", data[start.end() :])
    matrix, lower = np.full((len(names),) * 2, np.nan), np.tril_indices(len(names))
    try:
        matrix[lower] = np.array(cells, float)
    except ValueError:
        raise InputError(
            f"The file starts like the lower triangle of a covariance matrix, but {len(names)} "
            f"names need {len(lower[0]):,} numbers, and nothing else. It has {len(cells):,} cells."
        ) from None
    source = from_columns(names, list(matrix.T), replace(options, columns=None, drop=None))
    source.sample_size = int(start["size"]) if start["size"] else None
    return source


def _names(start: re.Match[bytes]) -> list[str]:
    line = start["names"].decode(errors="replace")
    return split_names(line, next((mark for mark in "\t,;" if mark in line), " "))
