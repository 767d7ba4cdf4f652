"""Typing the columns: which are numbers and which categories, and which are set aside."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple, get_args

import numpy as np

from tearless.arrays import Floats
from tearless.dag.column import Column, Kind
from tearless.errors import InputError, unknown
from tearless.io.sources.source import Declared, Source
from tearless.io.sources.spelling import Spelling, is_key, stated_levels
from tearless.io.tables import identifiers
from tearless.io.tables.encoding import BLANK
from tearless.io.tables.limits import MAX_LEVELS
from tearless.io.tables.survey import Survey, tallies
from tearless.options import ReadOptions
from tearless.wording import natural, quoted

_KINDS: tuple[Kind, ...] = get_args(Kind)
_ALIASES = {"numeric": "continuous", "categorical": "category", "boolean": "binary"}
_ANSWERS = ({"false", "true"}, {"no", "yes"}, {"f", "t"}, {"n", "y"}, {"off", "on"}, {"x"})
# The words for what other levels are compared with.
_BASELINES = frozenset(
    {"absent", "baseline", "before", "control", "ctrl", "negative", "no", "none", "placebo"}
    | {"pre", "reference", "sham", "unexposed", "untreated", "vehicle"}
)
_QUANTITY = re.compile(r"[-+−]?\d+(?:[.,]\d+(?=\D|$) ?| )([^\d\s]{0,6})")


class Typed(NamedTuple):
    columns: dict[int, Column]  # by position in the source
    aside: dict[int, str]  # why each of the others is set aside


def infer(
    source: Source, found: Survey, options: ReadOptions, keys: Collection[str], keep_all: bool
) -> Typed:
    """Type every column but the `keys` of a time series. `keep_all` sets no number aside."""
    typist = _Typist(source, found, options)
    outcomes: dict[int, Column | str | None] = {}
    cells = zip(source.names, *np.array(found.extent).tolist(), strict=True)
    for j, (name, present, low, high, _, _, fractions, ties) in enumerate(cells):
        if name in keys:
            continue
        plain = fractions and not ties and low < high and j not in typist.special
        if plain and not identifiers.is_suspect(name):
            outcomes[j] = Column(name, "continuous", (), source.n - int(present))
        else:
            outcomes[j] = typist.first_look(j)

    labelled = [j for j, outcome in outcomes.items() if outcome is None]
    for j, tally in tallies(source, found.sample, labelled).items():
        outcomes[j] = typist.of_levels(j, tally)
    if keep_all:
        outcomes |= {j: typist.continuous(j) for j in outcomes if isinstance(outcomes[j], str)}
    else:
        present = found.extent.present
        constant = [j for j in outcomes if outcomes[j] == "constant" and present[j] < source.n]
        blanks = [each.missing for each in outcomes.values() if isinstance(each, Column)]
        for j, tally in tallies(source, found.sample, constant).items():
            outcomes[j] = typist.of_ticks(j, tally, np.median(blanks or [0])) or "constant"
    return Typed(
        {j: outcome for j, outcome in outcomes.items() if isinstance(outcome, Column)},
        {j: outcome for j, outcome in outcomes.items() if isinstance(outcome, str)},
    )


class _Typist:
    """Each method gives a column, or the reason to set it aside."""

    def __init__(self, source: Source, found: Survey, options: ReadOptions) -> None:
        self.source, self.found, self.options = source, found, options
        self.kinds: dict[int, Kind] = {}
        self.declared, self.spelling = dict(source.categorical), Spelling.of(options)
        if options.types:
            given = {str(name): wanted for name, wanted in options.types.items()}
            for j, name in enumerate(source.names):
                if name in given:
                    self._override(j, given[name])
        self.special = found.worded | source.categorical.keys() | self.kinds.keys()
        self.doubtful = self.spelling.doubtful
        self.marks: set[str] = set()  # the doubtful ones that this table uses among numbers

    def _override(self, j: int, wanted: Any) -> None:
        if isinstance(wanted, str) and "<" not in wanted:
            if (kind := _ALIASES.get(wanted, wanted)) not in _KINDS:
                raise unknown(f"type for {self.source.names[j]!r}:", wanted, _KINDS)
            self.kinds[j] = kind
            if j in self.declared:
                self.declared[j] = self.declared[j]._replace(ordered=kind == "ordinal")
        elif isinstance(wanted, Collection):
            levels = self.spelling.levels(stated_levels(wanted))
            self.kinds[j], self.declared[j] = "ordinal", Declared(levels, ordered=True)
        else:
            raise unknown(f"type for {self.source.names[j]!r}:", wanted, _KINDS)

    def continuous(self, j: int) -> Column:
        missing = self.source.n - int(self.found.extent.present[j])
        return Column(self.source.names[j], missing=missing)

    def first_look(self, j: int) -> Column | str | None:
        """Judge by the sample. None stands for a column of levels, yet to be counted."""
        name, kind, sample = self.source.names[j], self.kinds.get(j), self.found.sample
        x = sample.numbers[:, j]
        x = x[~np.isnan(x)]
        words = sample.words[j].tally() if j in sample.words else Counter[str]()
        marks = {mark for mark in self.doubtful if words.pop(mark, 0)}
        if kind == "category" or (j in self.declared and self.declared[j].ordered):
            return None
        if kind in ("continuous", "count"):
            numeric = True
        elif kind:
            numeric = not words
        elif j in self.source.categorical or (j in self.found.worded and not len(x)):
            numeric = False
        else:
            numeric = not words or _are_stray(words, x)
        if numeric and not (kind is None and self._are_labels(j, x)):
            self.marks |= marks
            return self._of_numbers(j, x, strays=bool(words))
        tally = sample.labelled(j).tally()
        if kind or not tally or not (reason := identifiers.in_words(name, tally)):
            return None
        if reason == "identifiers" and _are_quantities(words):
            # As numbers, they are refused by cell: to set them aside would lose a variable.
            return self.continuous(j)
        return reason

    def _are_labels(self, j: int, x: Floats) -> bool:
        return is_key(self.source.names[j]) and len(np.unique(x)) > 2

    def _of_numbers(self, j: int, x: Floats, strays: bool) -> Column | str:
        name, kind, options = self.source.names[j], self.kinds.get(j), self.options
        present, low, high, _, _, fractions, _ = (float(part[j]) for part in self.found.extent)
        column = self.continuous(j)._replace(kind=kind or "continuous")
        if strays or (present and np.isinf([low, high]).any()):
            return column  # Encoding it will name the cell.
        if not low < high:
            return "constant" if present else "blank"
        values, counts = np.unique(x, return_counts=True)
        two = len(np.union1d(values, [low, high])) == 2
        if kind == "binary" and not two:
            raise InputError(f"{name!r} cannot be binary: it has more than two values.")
        if kind == "count" and (fractions or low < 0):
            raise InputError(f"{name!r} cannot be a count: it has fractions or negative numbers.")
        if two and kind in (None, "binary"):
            return column._replace(
                kind="binary", values=() if (low, high) == (0, 1) else (low, high)
            )
        if kind:
            return column
        asked = options.columns is not None and name in options.columns
        if not asked and len(values) > 2 and (reason := identifiers.in_numbers(name, x)):
            return reason
        # Ties tell a discrete column, whatever its units. Whole numbers alone do not.
        if not fractions and (counts * (counts - 1)).sum() > 0.02 * len(x) ** 2:
            return column._replace(kind="ordinal" if low < 0 or (low and high <= 10) else "count")
        return column._replace(kind="ordinal") if len(values) <= min(20, len(x) / 3) else column

    def of_levels(self, j: int, tally: Counter[str]) -> Column | str:
        name, kind = self.source.names[j], self.kinds.get(j)
        order, ordered = self.declared.get(j, ((), False))
        for mark in () if j in self.declared else self.marks | self.doubtful & {"-"}:
            if mark != "-" or "+" not in tally:
                del tally[mark]
        missing = self.source.n - tally.total()
        words = set(map(str.lower, tally))
        if kind != "category" and not ordered and any(words <= each for each in _ANSWERS):
            tally = _in_one_case(tally)
        if len(tally) < 2:
            return "constant" if tally else "blank"
        if len(tally) > MAX_LEVELS:
            raise InputError(
                f"{name!r} has over {MAX_LEVELS:,} levels, which is the limit for a category. "
                "Merge some, or leave the column out with `drop`."
            )
        if ordered:
            if not order and not kind:
                self.source.notices.append(
                    f"The file keeps no order for the levels of {name!r}, so they are taken to "
                    "rise. `types` can list them in another."
                )
            return Column(name, "ordinal", order or self._arranged(tally, sort=True), missing)
        levels = self._arranged(tally, sort=len(tally) == 2)
        levels = tuple(dict.fromkeys([*filter(tally.__contains__, order), *levels]))
        if len(levels) > 2 and kind in ("binary", "ordinal"):
            raise InputError(
                f"{name!r} has {len(levels)} levels. Make it a category, or give their order in "
                f"`types`, as in {quoted('<'.join(levels))}."
            )
        binary = len(levels) == 2 and kind != "category"
        # Which level is the commonest may change from table to table, and a contrast must not.
        reference = 0 if order else levels.index(self._arranged(tally, sort=True)[0])
        return Column(name, "binary" if binary else "category", levels, missing, (), reference)

    def of_ticks(self, j: int, tally: Counter[str], usual: float) -> Column | None:
        """A column of one value is a tick box if it has more blanks than is `usual` here."""
        ticks = _in_one_case(Counter({w: k for w, k in tally.items() if w not in self.doubtful}))
        blanks, levels = self.source.n - ticks.total(), self.declared.get(j, ((),))[0]
        is_box = blanks > usual + 4 * usual**0.5 + 2 or (blanks and self.kinds.get(j) == "binary")
        if not is_box or len(ticks) != 1 or len(levels) > 1:
            return None
        return Column(self.source.names[j], "binary", (BLANK, *ticks))

    def _arranged(self, tally: Counter[str], sort: bool) -> tuple[str, ...]:
        """Levels that have no declared order. The first is the reference.

        Numbers rise. Words are sorted, so that no sign turns on which is the commoner, or else
        go by frequency, so that the labels play no part. A word such as "placebo" comes first.
        """
        numbers = {word: x for word in tally if (x := self.spelling.number(word)) is not None}
        if len(numbers) == len(tally):
            return tuple(sorted(tally, key=numbers.__getitem__))
        words = sorted(tally, key=natural) if sort else [w for w, _ in tally.most_common()]
        return tuple(sorted(words, key=lambda word: word.casefold() not in _BASELINES))


def _in_one_case(tally: Counter[str]) -> Counter[str]:
    """Words that differ only in case, each counted under its commonest form."""
    forms: dict[str, str] = {}
    merged = Counter[str]()
    for word, count in tally.most_common():
        merged[forms.setdefault(word.lower(), word)] += count
    return merged


def _are_stray(words: Counter[str], x: Floats) -> bool:
    """Whether these words are slips among the numbers x, rather than levels or codes."""
    if len(words) > 20 and 10 * len(words) > len(x) and not _are_quantities(words):
        return False
    return words.total() <= len(x) or len(np.unique(x)) > 10 * len(words)


def _are_quantities(words: Counter[str]) -> bool:
    """Whether these are numbers with a unit, or with the other decimal mark."""
    matches = [match for word in list(words)[:100] if (match := _QUANTITY.fullmatch(word))]
    return 2 * len(matches) > min(len(words), 100) and len({match[1] for match in matches}) <= 3
