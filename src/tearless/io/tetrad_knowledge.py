"""Reading Tetrad's knowledge files."""

import io
import os
import re
from itertools import product
from pathlib import Path

from tearless.errors import InputError
from tearless.io.sources.text import as_utf8, split_names
from tearless.wording import quoted

Pairs = list[tuple[str, str]]
Line = tuple[int, list[str]]

_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")
_TIER = re.compile(r"(\d+)([*-]*)")


def read_knowledge(path: str | os.PathLike[str]) -> tuple[Pairs, Pairs, list[list[str]]]:
    """The forbidden edges, the required edges and the tiers."""
    try:
        data = Path(path).expanduser().read_bytes()
        lines = as_utf8(data, io.BytesIO(data), None)[0].read().decode("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    try:
        sections = _sections(lines)
        forbidden = _edges(sections.pop("forbiddirect")) + _groups(sections.pop("forbiddengroup"))
        required = _edges(sections.pop("requiredirect")) + _groups(sections.pop("requiredgroup"))
        cleared = set(required)  # In Tetrad, requiring an edge lifts a ban on it.
        forbidden = [pair for pair in forbidden if pair not in cleared]
        tiers, banned = _tiers(sections.pop("addtemporal"))
        forbidden += banned
        for further in sections.values():
            layers, banned = _tiers(further)
            forbidden += banned
            for k, layer in enumerate(layers):
                forbidden += product(layer, [name for each in layers[:k] for name in each])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return forbidden, required, tiers


def _sections(lines: list[str]) -> dict[str, list[Line]]:
    """Each section's lines, numbered and split into names. A further set of tiers is a section."""
    sections: dict[str, list[Line]] = {name: [] for name in _SECTIONS}
    current, comma = None, False
    for number, line in enumerate(map(str.strip, lines), 1):
        words = line.lower().split()
        if not words or line.startswith(("//", "#")):
            continue
        if words[0] == "/knowledge":
            comma = words[1:] == ["comma"]
        elif (words[0] in _SECTIONS and not words[1:]) or words[0] == "tierstructure":
            current = " ".join(words)
            sections.setdefault(current, [])
        elif current is None:
            raise InputError(
                f"line {number}, {quoted(line)}, is under none of {', '.join(_SECTIONS)}."
            )
        elif comma:
            tiered = current not in _SECTIONS[1:]
            line = re.sub(r"^\d+[*-]*(?=\s)", r"\g<0>,", line) if tiered else line
            sections[current].append((number, split_names(line, ",")))
        else:
            sections[current].append((number, split_names(line)))
    if current is None:
        raise InputError(f"it has none of the sections {', '.join(_SECTIONS)}.")
    return sections


def _edges(lines: list[Line]) -> Pairs:
    for number, names in lines:
        if len(names) != 2:
            raise InputError(f"line {number} must hold a cause and its effect, not {names}.")
    return [(cause, effect) for _, (cause, effect) in lines]


def _groups(lines: list[Line]) -> Pairs:
    if len(lines) % 2:
        raise InputError(f"the causes on line {lines[-1][0]} lack a line of effects below them.")
    groups = zip(lines[::2], lines[1::2], strict=True)
    return [pair for (_, causes), (_, effects) in groups for pair in _between(causes, effects)]


def _between(causes: list[str], effects: list[str]) -> Pairs:
    """A pattern pairs with itself, as it stands for several columns."""
    return [(a, b) for a, b in product(causes, effects) if a != b or "*" in a]


def _tiers(lines: list[Line]) -> tuple[list[list[str]], Pairs]:
    """The tiers, and the edges that their suffixes ban: `*` within one, `-` past the next."""
    members: dict[int, list[str]] = {}
    suffixes: dict[int, str] = {}
    for number, names in lines:
        if not (names and (match := _TIER.fullmatch(names[0]))):
            raise InputError(f"line {number} must start with a tier's number, such as 1 or 2*.")
        members.setdefault(int(match[1]), []).extend(names[1:])
        suffixes[int(match[1])] = suffixes.get(int(match[1]), "") + match[2]
    if any(suffixes.values()) and any("*" in tier for tier in members.values()):
        raise InputError("a tier of all other columns, *, cannot be used with suffixes such as 1*.")
    banned: Pairs = []
    for k, tier in members.items():
        if "*" in suffixes[k]:
            banned += _between(tier, tier)
        if "-" in suffixes[k]:
            banned += product(tier, [n for far in members if far > k + 1 for n in members[far]])
    return [members[k] for k in sorted(members)], banned
