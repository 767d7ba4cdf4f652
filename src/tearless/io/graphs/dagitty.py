"""The graph language of dagitty, which pgmpy and DoWhy read too."""

import re
from collections import deque
from itertools import product

import numpy as np

from tearless.dag.hidden import SHOWN, explicit
from tearless.dag.record import Record
from tearless.dag.sketch import Sketch
from tearless.dag.text import sign
from tearless.errors import InputError
from tearless.io.graphs import marks, unrolled

_WORD = r"[0-9a-zA-Z_.]+"
_MARK = r"<->|<-@|@->|@-@|@--|--@|->|<-|--"
_TOKEN = re.compile(rf'"(?:\\"|[^"])*+"|{_MARK}|-?{_WORD}|[^\s;,]')
_MAX_DEPTH = 50
_RESERVED = {"graph", "node"}  # dagitty takes these only as the label of a node such as node_.


def write(graph: Record) -> str:
    rule = "a name with a control character or a final backslash"
    unrolled.refuse_names(graph, "dagitty", r"[\0-\x1f\x7f]|\\\Z", rule)
    graph = explicit(graph, SHOWN, links=False)
    kind = "dag" if all(edge.reason for edge in graph.links) else "pdag"
    lines = ["pag {" if graph.is_ancestral else kind + " {"]
    ids = {name: _quoted(name) for name in unrolled.nodes(graph)}
    for name in ids.keys() & _RESERVED:
        while ids[name] == name or ids[name] in ids:
            ids[name] += "_"
    facts = {name: f' [label="{name}"]' for name in _RESERVED}
    facts |= {column.name: " [latent]" for column in graph.columns if column.hidden}
    lines += [each + facts.get(name, "") for name, each in ids.items()]
    for edge in graph.all_links:
        source, target = graph.labels(edge)
        line = f"{ids[source]} {sign(edge).replace('o', '@')} {ids[target]}"
        if graph.signed(edge):  # dagitty reads no bare exponent, and pgmpy no quoted number.
            line += f" [beta={np.format_float_positional(edge.weight, trim='0')}]"
        lines.append(line)
    return "\n".join([*lines, "}\n"])


def read(text: str) -> Sketch:
    parser = _Parser(text)
    parser.skip("strict")
    if (kind := parser.take().lower()) not in ("dag", "pdag", "mag", "pag", "digraph", "graph"):
        raise InputError("A dagitty graph must start with 'dag', 'pdag', 'mag' or 'pag'.")
    parser.ancestral = kind in ("mag", "pag")
    if parser.tokens and parser.tokens[0] != "{":
        parser.name()
    if not parser.skip("{"):
        raise InputError("The opening brace is missing.")
    parser.group(depth=0)
    if parser.tokens:
        raise InputError(f"{parser.take()!r} follows the closing brace.")
    sketch = parser.sketch
    labels = {name: label for name, label in parser.labels.items() if label not in sketch.positions}
    sketch.hidden_links = {
        frozenset(labels.get(name, name) for name in pair): r
        for pair, r in sketch.hidden_links.items()
    }
    sketch.positions = {labels.get(name, name): k for name, k in sketch.positions.items()}
    return sketch.folded()


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII) else unrolled.quoted(name)


class _Parser:
    """Recursive descent over chains (`a -> b <- c`), groups (`a -> {b c}`) and attributes."""

    def __init__(self, text: str) -> None:
        self.tokens = deque(_TOKEN.findall(text))
        self.sketch = Sketch(mutual_arrows=True)
        self.ancestral = False
        self.labels: dict[str, str] = {}  # of the nodes that stand for a reserved name

    def take(self) -> str:
        if not self.tokens:
            raise InputError("The graph ends before its closing brace.")
        return str(self.tokens.popleft())

    def skip(self, token: str) -> bool:
        return bool(self.tokens and self.tokens[0] == token and self.take())

    def name(self) -> str:
        token = self.take()
        if len(token) > 1 and token[0] == '"':
            return token[1:-1].replace('\\"', '"')
        if not re.fullmatch(f"-?{_WORD}", token):
            raise InputError(f"A name was expected at {token!r}. Unusual names need quotes.")
        return token

    def group(self, depth: int) -> list[str]:
        """Read up to the closing brace. Returns the nodes named on the way."""
        if depth > _MAX_DEPTH:
            raise InputError(f"Braces are nested more than {_MAX_DEPTH} deep.")
        named: list[str] = []
        while not self.skip("}"):
            if len(self.tokens) > 1 and self.tokens[1] == "=":  # A setting, such as bb="0,0,1,1".
                self.attribute()
            elif self.skip("graph"):
                self.attributes()
            else:
                named += self.chain(depth)
        return named

    def chain(self, depth: int) -> list[str]:
        ends, arrows = [self.end(depth)], []
        while self.tokens and re.fullmatch(_MARK, self.tokens[0]):
            arrows.append(self.take())
            ends.append(self.end(depth))
        facts = self.attributes()
        if (label := facts.get("label", "")) in _RESERVED and not arrows:
            self.labels |= {name: label for name in ends[0] if name.rstrip("_") == label}
        for arrow, left, right in zip(arrows, ends, ends[1:], strict=False):
            for a, b in product(left, right):
                self.edge(a, arrow, b, facts)
        return [name for end in ends for name in end]

    def edge(self, a: str, arrow: str, b: str, facts: dict[str, str]) -> None:
        if "@" in arrow and not self.ancestral:
            raise InputError(f"The edge {a!r} {arrow} {b!r} needs a graph that starts with 'pag'.")
        if hidden := marks.ancestral(a, b, arrow):
            self.sketch.edge(*hidden[:2], facts.get("beta"), marks=hidden[2])
            return
        if arrow not in ("->", "<-", *["--"] * (not self.ancestral)):
            raise InputError(f"The edge {a!r} {arrow} {b!r} {marks.UNKNOWN}.")
        a, b, known = marks.pointed(a, b, {**facts, None: arrow})
        ends = "-->" if self.ancestral else None
        self.sketch.edge(a, b, facts.get("beta"), reason="given" if known else None, marks=ends)

    def end(self, depth: int) -> list[str]:
        if self.skip("{"):
            return self.group(depth + 1)
        self.sketch.node(name := self.name())
        return [name]

    def attributes(self) -> dict[str, str]:
        found: list[tuple[str, str]] = []
        if self.skip("["):
            while not self.skip("]"):
                found.append(self.attribute())
        return dict(found)

    def attribute(self) -> tuple[str, str]:
        return self.name(), self.name() if self.skip("=") else ""
