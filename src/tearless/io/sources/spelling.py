"""How numbers and missing cells are written."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import inf, nan
from typing import NamedTuple
from unicodedata import normalize

from tearless.errors import InputError
from tearless.options import ReadOptions

_MARKS = frozenset(
    {"", "?", "*", ".", "--", r"\N", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaT"}
    | {"NaN", "nan", "NAN", "-nan", "NULL", "null", "Null"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
# These mark a missing cell among numbers, but may be a level of a category.
_DOUBTFUL = frozenset(
    ("-", "–", "—", "None", "none", "NONE", "nil", "Missing", "missing", "MISSING")
)


def _number(point: str, comma: str) -> re.Pattern[str]:
    digits = (
        rf"[1-9]\d{{0,2}}(?:[{comma}'’ ]\d{{3}})+|\d+|(?=[{point}]\d)"
        + r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (comma == ",")  # lakhs and crores
    )
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-−+])?(?:[$€£¥]\s?(?P<inner>-)?)?"
        rf"(?P<whole>{digits})(?:[{point}](?P<fraction>\d*))?(?P<power>[eE][-−+]?\d+)?"
        rf"(?:\s?[%$€£¥])?(?(open)\)|(?P<after>-)?)"
    )


_NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}
# Full-width signs and unbreakable spaces. NFKC would also make 102 of 10².
_NARROW = str.maketrans("．，－＋\xa0\u202f\u2009", ".,-+   ")
_CURRENCY = (
    r"[A-Z]{0,2}[$¢-¥֏؋৳฿៛₠-⃀]|Rs\.?|Rp\.?|kr\.?|AED|AUD|BRL|CAD|CHF|CNY|DKK|EUR|GBP|HKD|IDR|INR"
    r"|JPY|KRW|MXN|NOK|NZD|PLN|RUB|SEK|SGD|USD|ZAR"
)
# Other letters before a number are a unit only if it looks like an amount: "Rp 7.50", not "S 7".
_BEFORE = rf"{_CURRENCY}|[^\W\d_]{{1,4}}(?=\.? \d[\d,.]*[.,]\d{{2,3}}$)\.?"
_QUANTITY = re.compile(
    rf"(?P<sign>[-−])?(?:(?P<before>{_BEFORE}) ?)?(?P<number>[-−+]?(?:\d(?:[.,'’]?\d)*+|\.\d+))"
    r"(?(before)| ?(?P<after>(?:[^\W\d_]|[°‰$¢-¥₠-⃀/'\"′″])"
    r"(?:[^\s\d]|[23]\b){0,11}(?: ?[a-zA-Z/]{1,9}){0,2}))"
)
_CATEGORY = ("category", "categorical")
_WHOLE = re.compile(r"-?\d+[.,]0")  # as pandas writes a column of codes that has a blank
_KEY = re.compile(r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:id|uuid|guid)$")
_INFINITE = re.compile(r"[-−+]?(?:inf|infinity|∞)", re.IGNORECASE)


class Spelling(NamedTuple):
    decimal: str = "."
    marks: frozenset[str] = _MARKS
    doubtful: frozenset[str] = _DOUBTFUL
    # By position, the columns whose cells are labels even where they look like numbers, each with
    # the levels that the user has listed.
    labelled: Mapping[int, Sequence[str]] = {}
    keys: frozenset[int] = frozenset()  # the columns that are named like identifiers

    @classmethod
    def of(cls, options: ReadOptions, names: Sequence[str] = ()) -> "Spelling":
        """The spelling of a table with these columns."""
        types = {str(name): wanted for name, wanted in (options.types or {}).items()}
        named = options.series, options.group, options.condition
        types |= {str(key): "category" for key in named if key is not None}
        labelled = {
            j: levels
            for j, name in enumerate(names if types else ())
            if (levels := stated_levels(wanted := types.get(name))) or str(wanted) in _CATEGORY
        }
        keys = frozenset(j for j, name in enumerate(names) if is_key(name))
        spelling = cls(options.decimal or ".", labelled=labelled, keys=keys)
        if options.missing is None:
            return spelling
        marks = frozenset(["", *(str(mark).strip() for mark in options.missing)])
        return spelling._replace(marks=marks, doubtful=frozenset())

    @property
    def sentinels(self) -> list[float]:
        """The numbers that stand for a missing cell, such as -999."""
        if self.marks == _MARKS:
            return []
        return [value for mark in self.marks if (value := self.number(mark)) is not None]

    def read(self, text: str) -> float | str:
        """The number that a cell holds, NaN if it is missing, or else its word."""
        text = text.strip().rstrip("\0")
        if text in self.marks:
            return nan
        value = self.number(text if text.isascii() else text.translate(_NARROW))
        return _word(text) if value is None else value

    def label(self, text: str, declared: Collection[str] = ()) -> float | str:
        """A cell that names a level, as it is written, or NaN. No `declared` level is missing."""
        text = _word(text.strip().rstrip("\0"))
        if text in self.marks or (self.sentinels and self.number(text) in self.sentinels):
            return text if text and text in declared and self.marks == _MARKS else nan
        return text[:-2] if _WHOLE.fullmatch(text) else text

    def levels(self, texts: Sequence[str]) -> tuple[str, ...]:
        """The distinct levels that a user declares with these texts."""
        cells = (self.label(text, [text.strip()]) for text in texts)
        return tuple(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))

    def quantity(self, word: str) -> tuple[float, str] | None:
        """The number and the unit of a word such as "40 years" or "₹512.57"."""
        match = _QUANTITY.fullmatch(word.translate(_NARROW))
        if not match or (value := self.number(match["number"])) is None:
            return None
        return -value if match["sign"] else value, match["before"] or match["after"]

    def number(self, text: str) -> float | None:
        if not (match := _NUMBERS[self.decimal].fullmatch(text)):
            return inf if _INFINITE.fullmatch(text) else None
        bracket, sign, inner, whole, fraction, power, after = match.groups("")
        if not whole.isdecimal():
            whole = "".join(filter(str.isdecimal, whole))
        value = float(f"{whole}.{fraction}{power.replace('−', '-')}")
        return -value if bracket or inner or after or sign in ("-", "−") else value


def _word(text: str) -> str:
    """One spelling for texts that look the same."""
    return normalize("NFC", text).replace("\xa0", " ")


def is_key(name: str) -> bool:
    """Whether a name says that its values are labels: `id`, `user_id` or `userId`, not `acid`."""
    return name[-2:].lower() == "id" and bool(_KEY.search(name))


def stated_levels(wanted: object) -> list[str]:
    """The levels that an entry of `types` lists, if any."""
    if isinstance(wanted, str):
        return wanted.split("<") if "<" in wanted else []
    return list(map(str, wanted)) if isinstance(wanted, Iterable) else []


def find_decimal(rows: Sequence[Sequence[str]], separator: str) -> str | None:
    """The decimal mark that these rows prove, if any. 1,234 and 1.234 alone prove nothing."""
    proof: dict[str, list[str]] = {".": [], ",": []}
    grouped: list[str] = []  # such as 1.234
    for row in rows:
        for j in range(0, len(row), len(row) // 30 + 1):
            cell = row[j].strip().translate(_NARROW)
            cell = quantity["number"] if (quantity := _QUANTITY.fullmatch(cell)) else cell
            fitting = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]
            if len(fitting) == 1:
                proof[fitting[0]].append(cell)
            elif fitting and ("," in cell or "." in cell):
                grouped.append(cell)
    rare, common = sorted(proof.values(), key=len)
    if 10 * len(rare) > len(common) and separator != ",":
        raise _ambiguous(f"The file has both {common[0]!r} and {rare[0]!r}")
    if common:
        return "," if len(proof[","]) > len(proof["."]) else "."
    for cell in grouped:
        if "," in cell and separator != ",":
            raise _ambiguous(f"In {cell!r} the comma may mark decimals or thousands")
        if "." in cell and separator == ";":
            raise _ambiguous(f"In {cell!r} the point may mark decimals or thousands")
    return None


def _ambiguous(doubt: str) -> InputError:
    return InputError(f"{doubt}. Say which is the decimal mark: `decimal` is ',' or '.'.")
