"""Tables in parts, which are read where the work is done.

The parts' results are combined in the parts' order, so the number of workers changes nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from tearless.io.sources.arrow import to_block
from tearless.io.sources.block import Block
from tearless.io.sources.spelling import Spelling

T = TypeVar("T")


def over_batches(
    function: Callable[[Block], T], spelling: Spelling, batches: Iterator[list[Any]], start: int
) -> Iterator[T]:
    for columns in batches:
        places = start + 1 + np.arange(len(columns[0]))
        yield function(to_block(columns, places, spelling, start))
        start += len(places)


def gathered(futures: Sequence[Any]) -> Iterator[Any]:
    for future in futures:
        yield from future.result()
        future.release()
