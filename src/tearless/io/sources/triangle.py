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
    rb"(?:\xef\xbb\xbf)?(?:\s|(?://|#)[^\r\n]*+)*+(?i:/covariance\s+)?"
    rb"(?:(?P<size>\d+)%b)?(?P<names>[^\r\n]+)[\r\n]\s*" % _END
)
_RAGGED = re.compile(
    rb"%b%b%b%b%b[ \t]*[,;]?(?:[\r\n]|\Z)" % (_NUMBER, _END, _NUMBER, _GAP, _NUMBER)
)
_CELL = re.compile(rb"[^\s,;]+")


def is_triangle(head: bytes) -> bool:
    """Whether names are followed by lines of one and two numbers or, after a size, by a square."""
    if not (start := _START.match(head)):
        return False
    if _RAGGED.match(head, start.end()):
        return len(_names(start)) > 1 and bool(start["size"] or b"," * 2 not in head)
    return bool(start["size"]) and 1 < len(_names(start)) ** 2 == len(_cells(start))


def from_triangle(data: bytes, options: ReadOptions) -> Source:
    start = _START.match(data)
    assert start
    names, cells = _names(start), _cells(start)
    matrix = np.full((len(names),) * 2, np.nan)
    given = np.tri(len(names), dtype=bool) | (len(cells) == matrix.size)
    try:
        matrix[given] = np.array(cells, float)
    except ValueError:
        raise InputError(
            f"The file starts like the lower triangle of a covariance matrix, but {len(names)} "
            f"names need {given.sum():,} numbers, and nothing else. It has {len(cells):,} cells."
        ) from None
    source = from_columns(names, list(matrix.T), replace(options, columns=None, drop=None))
    source.sample_size = int(start["size"]) if start["size"] else None
    return source


def _cells(start: re.Match[bytes]) -> list[bytes]:
    return _CELL.findall(start.string, start.end())


def _names(start: re.Match[bytes]) -> list[str]:
    line = start["names"].decode(errors="replace")
    return split_names(line, next((mark for mark in "\t,;" if mark in line), " "))
