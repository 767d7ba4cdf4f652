"""What the user says, or the labels show, of the conditions beforehand."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tearless.arrays import Bools
from tearless.errors import InputError, unknown
from tearless.options import Options
from tearless.table.table import Table

_UNPERTURBED = re.compile(
    r"baseline|controls?|ctrl|dmso|mock|none|non.?targeting|ntc|obs|observ(ed|ational)|placebo"
    r"|reference|unperturbed|untreated|vehicle|wild.?type|wt",
    re.IGNORECASE,
)


class Aims(NamedTuple):
    stated: Bools  # d x E: the columns that each condition aimed at
    base: int | None  # the condition that is known to change nothing


def aims_of(table: Table) -> Aims:
    """The base is the first condition that is said to have no target, or else one labelled so."""
    labels, targets = table.context.conditions, table.context.targets
    names = np.array(table.names, object)
    stated = np.column_stack([np.isin(names, targets.get(label, ())) for label in labels])
    bases = [label for label in targets if not targets[label] and label in labels]
    bases += [label for label in labels if label not in targets and _UNPERTURBED.fullmatch(label)]
    return Aims(stated, labels.index(bases[0]) if bases else None)


def with_targets(table: Table, targets: Mapping[Any, Any] | None) -> Table:
    """Each condition aims at one column, at a list of them, or at none."""
    named = {
        str(label): [] if _is_blank(aimed) else [aimed] if np.isscalar(aimed) else aimed
        for label, aimed in (targets or {}).items()
    }
    dummies = table.preprocessing.dummies
    try:
        given = {label: tuple(dummies.get(str(n), str(n)) for n in named[label]) for label in named}
    except TypeError:
        raise InputError("In `targets`, each condition takes a column or a list of them.") from None
    return replace(table, context=replace(table.context, targets=given))


def check_conditions(table: Table, options: Options) -> None:
    """Refuse what cannot be done with the table's conditions, or without any."""
    context = table.context
    if options.targets is not None and not context.conditions:
        raise InputError("`targets` needs `condition`, or several tables.")
    known = {*table.names, *table.set_aside}
    for label, names in context.targets.items():
        if label not in context.conditions:
            raise unknown("condition in `targets`:", label, context.conditions)
        for name in set(names) - known:
            raise unknown("column in `targets`:", name, table.names)
    if len(context.conditions) < 2:
        return
    if 2 * len(context.conditions) > len(table.rows):
        raise InputError(
            f"There are {len(context.conditions):,} conditions in {len(table.rows):,} rows. "
            "`condition` must name a column whose labels recur."
        )
    one_population = {
        "`published`": options.published,
        f"loss={options.loss!r}": options.loss != "l2",
        "noise='equal'": options.noise == "equal",
    }
    for option in filter(one_population.get, one_population):
        raise InputError(f"{option} takes all rows to be alike, so it cannot have conditions.")
    if context.weight is not None:
        raise InputError("Rows with weights cannot have conditions. Repeat or resample them first.")


def _is_blank(aimed: Any) -> bool:
    """As the empty cell of a table of targets comes."""
    return aimed is None or (np.isscalar(aimed) and str(aimed) in ("", "nan"))
