"""The Bayesian Interchange Format: a table of probabilities for each column."""

import re
from itertools import product
from math import prod

import numpy as np

from tearless.dag.equations import mechanisms_of
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.io.graphs import digraph, unrolled
from tearless.mechanisms.laws import Levels
from tearless.wording import listed

_MOST_ROWS = 1_000_000  # of one table
# The format has no quoting. Readers split a name at a space, but not a level.
_UNFIT = r'[,;|(){}"\0-\x1f\x7f]|//|/\*|^\s|\s$|^$'


def write(graph: Record) -> str:
    if graph.lags:
        raise InputError("BIF holds no time series.")
    if graph.hidden_factors or graph.hidden_links:
        raise InputError("BIF holds no hidden causes, and this graph has some.")
    digraph.refuse_undecided(graph, "BIF")
    rule = "a space, a quote, a bracket, a comma, a semicolon, a bar or a comment mark"
    unrolled.refuse_names(graph, "BIF", rf"{_UNFIT}|\s", f"a name with {rule}")
    if len({name.lower() for name in graph.names}) < len(graph.names):
        raise InputError(
            "BIF cannot tell apart names that differ only in case. Use graph.rename()."
        )
    mechanisms = mechanisms_of(graph, "BIF")
    laws = [each.law for each in mechanisms if isinstance(each.law, Levels)]
    if len(laws) < len(mechanisms):
        pairs = zip(graph.names, mechanisms, strict=True)
        numbers = [repr(name) for name, each in pairs if not isinstance(each.law, Levels)]
        raise InputError(
            f"BIF holds only columns of a few levels, and these are numbers: {listed(numbers)}. "
            "Make them categories with `types`, or leave them out."
        )
    values = [
        range(len(column.levels)) if column.levels else law.values
        for column, law in zip(graph.columns, laws, strict=True)
    ]
    states = [
        column.levels or [np.format_float_positional(x, trim="-") for x in own]
        for column, own in zip(graph.columns, values, strict=True)
    ]
    lines = ["network tearless {", "}"]
    for name, levels in zip(graph.names, states, strict=True):
        if unfit := [repr(level) for level in levels if re.search(_UNFIT, level)]:
            raise InputError(f"BIF cannot hold these levels of {name!r}: {listed(unfit)}.")
        kind = f"  type discrete [ {len(levels)} ] {{ {', '.join(levels)} }};"
        lines += [f"variable {name} {{", kind, "}"]
    for j, (name, (parents, _), law) in enumerate(zip(graph.names, mechanisms, laws, strict=True)):
        if (size := prod(len(states[i]) for i in parents)) > _MOST_ROWS:
            raise InputError(f"In BIF the table of {name!r} would have {size:,} rows.")
        cells = np.array(list(product(*(values[i] for i in parents))), float)
        table = law.probabilities(cells) @ np.equal.outer(law.values, values[j])
        given = f" | {', '.join(map(graph.label, parents))}" * bool(parents)
        lines.append(f"probability ( {name}{given} ) {{")
        for cell, row in zip(product(*(states[i] for i in parents)), table.tolist(), strict=True):
            start = f"({', '.join(cell)})" if cell else "table"
            lines.append(f"  {start} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join(lines) + "\n"
