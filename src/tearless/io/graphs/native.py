"""Our own format: strict JSON that holds every field of a record.

The keys are the record's field names, so renaming a field needs a new version. Columns are named,
not numbered; fields at their defaults are left out; and matrices are sparse.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from tearless import __version__
from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.dag.equivalence import Pattern
from tearless.dag.members import refuse_cycle
from tearless.dag.record import Edge, Record, Report
from tearless.dag.sketch import MAX_LAG
from tearless.errors import InputError
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Levels
from tearless.mechanisms.soundness import faults

FORMAT, VERSION = "tearless-graph", 2

_KEYS = {"links": "edges"}
_MATRICES = ("raw_weights", "raw_lagged_weights")
_NOT_FINITE = "$float"  # JSON has no infinity or NaN, so they are {"$float": "inf"} and the like.


def write(graph: Record) -> str:
    document = {"format": FORMAT, "version": VERSION, "written_by": f"tearless {__version__}"}
    for field in fields(Record):
        document[_KEYS.get(field.name, field.name)] = _encoded(getattr(graph, field.name), graph)
    return _laid_out(document, "") + "\n"


def read(text: str) -> Record:
    try:
        document = json.loads(text, object_hook=_number_or_object)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is damaged, or not JSON: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("It is JSON, but not a graph that tearless saved.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"It is in format {version}, and tearless {__version__} reads formats up to {VERSION}. "
            "Upgrade tearless."
        )
    try:
        _require(type(version) is int and version >= 1, f"the version is {version!r}")
        graph: Record = _Decoder(document).decoded(document, Record, "the graph")
        _check(graph)
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise InputError(f"It is damaged: {str(error).rstrip('.')}.") from None
    return graph


def _encoded(value: Any, graph: Record) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not isfinite(value):
        return {_NOT_FINITE: str(value)}
    if isinstance(value, Report):
        parts = {field.name: getattr(value, field.name) for field in fields(Report)}
        value = parts | {key: _sparse(parts[key]) for key in _MATRICES}
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        defaults = dict(value._field_defaults)  # type: ignore[attr-defined]
        defaults.pop("kind", None)  # It tells the laws apart.
        parts = {k: v for k, v in value._asdict().items() if k not in defaults or v != defaults[k]}
        parts |= {end: graph.label(parts[end]) for end in ("source", "target") if end in parts}
        # For other readers, to whom a null reason would not say that the edge is no arrow.
        value = parts | {"direction": value.direction} if isinstance(value, Edge) else parts
    if isinstance(value, Mapping):
        return {key: _encoded(each, graph) for key, each in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [_encoded(each, graph) for each in value]
    return value


def _sparse(matrix: Floats | None) -> dict[str, list[Any]] | None:
    if matrix is None:
        return None
    index = np.flatnonzero(matrix)
    return {"index": index.tolist(), "values": matrix.flat[index].tolist()}


def _laid_out(value: Any, indent: str) -> str:
    """A line for each column and edge, so that the file reads and compares well."""
    inner = indent + "  "
    if isinstance(value, dict) and value and len(indent) < 4:
        lines = [
            f"{inner}{json.dumps(key)}: {_laid_out(each, inner)}" for key, each in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and len(indent) < 6:
        lines = [inner + _laid_out(each, " " * 6) for each in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _number_or_object(parts: dict[str, Any]) -> Any:
    if len(parts) == 1 and parts.get(_NOT_FINITE) in ("inf", "-inf", "nan"):
        return float(parts[_NOT_FINITE])
    return parts


_hints = cache(get_type_hints)


@cache
def _anatomy(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


def _member(value: Any, union: tuple[Any, ...]) -> Any:
    """The type that the value's "kind" names, or else the first."""
    named = {getattr(each, "_field_defaults", {}).get("kind"): each for each in union[::-1]}
    return named.get(value.get("kind"), union[0]) if isinstance(value, dict) else union[0]


class _Decoder:
    """Builds a record from JSON values, holding each to the type that its field declares."""

    def __init__(self, document: dict[str, Any]) -> None:
        _require("columns" in document, "it has no columns")
        columns = self.decoded(document["columns"], _hints(Record)["columns"], "columns")
        self.positions = {column.name: position for position, column in enumerate(columns)}
        _require(len(self.positions) == len(columns), "two columns have one name")
        self.lags = self.decoded(document.get("lags", 0), int, "lags")
        _require(0 <= self.lags <= MAX_LAG, f"lags is {self.lags}")

    def decoded(self, value: Any, kind: Any, where: str) -> Any:
        origin, parts = _anatomy(kind)
        if origin in (Union, UnionType):
            if value is None and NoneType in parts:
                return None
            return self.decoded(value, _member(value, parts), where)
        if where in ("source", "target"):
            _require(isinstance(value, str) and value in self.positions, f"{value!r} is no column")
            return self.positions[value]
        if where in _MATRICES:
            return self.matrix(value, lagged=where == "raw_lagged_weights")
        if origin is tuple and isinstance(value, list):
            kinds = parts[:1] * len(value) if parts[-1] is ... else parts
            return tuple(self.decoded(*pair, where) for pair in zip(value, kinds, strict=True))
        if origin is None and _hints(kind) and isinstance(value, dict):
            keys = {name: _KEYS.get(name, name) for name in _hints(kind)}
            present = {name: key for name, key in keys.items() if key in value}
            hints = _hints(kind)
            return kind(
                **{k: self.decoded(value[key], hints[k], key) for k, key in present.items()}
            )
        if kind is float and type(value) is int:
            return float(value)
        if value in parts if origin is Literal else type(value) is (origin or kind):
            return value
        raise ValueError(f"{where} cannot be {value!r:.60}")

    def matrix(self, value: Any, lagged: bool) -> Floats:
        d = len(self.positions)
        matrix = np.zeros((self.lags, d, d) if lagged else (d, d))
        index, values = np.array(value["index"], np.int64), np.array(value["values"], np.float64)
        _require(index.shape == values.shape and bool(np.all(index >= 0)), "a matrix is garbled")
        matrix.flat[index] = values
        return matrix


def _check(graph: Record) -> None:
    """Hold a file to what every graph of ours obeys."""
    width = [column.width for column in graph.columns]
    for column in graph.columns:
        _require(column.is_sound, f"the levels of {column.name!r} are garbled")
    for edge in graph.links:
        name = "the edge " + " -> ".join(map(repr, graph.labels(edge)))
        _require(0 <= edge.lag <= graph.lags, f"{name} has the lag {edge.lag}")
        _require(isfinite(edge.weight) and edge.weight != 0, f"{name} weighs {edge.weight}")
        if edge.coefficients is not None:
            shape = width[edge.source], width[edge.target]
            _require(np.shape(edge.coefficients) == shape, f"{name} has the wrong coefficients")
    _require(
        len({(*edge[:2], edge.lag) for edge in graph.links}) == len(graph.links), "edges repeat"
    )
    if graph.equations is not None:
        sizes = [(len(intercept), len(variance)) for intercept, variance in graph.equations]
        _require(sizes == [(k, k) for k in width], "the equations do not match the columns")
    refuse_cycle(graph, graph.links)
    for k, edge in enumerate(graph.all_links):
        shared = k >= len(graph.links)
        marked = edge.marks is None or (edge.marks == "-->") == bool(edge.reason)
        sound = not shared or (
            edge.source != edge.target and not edge.lag and isfinite(edge.weight)
        )
        _require(
            marked and sound and shared == (edge.marks == "<->"), "an edge's marks are garbled"
        )
    if factors := graph.hidden_factors:
        p, k = sum(width) * (graph.lags + 1), len(factors.scores)
        rows = factors.means, factors.deviations, *factors.covariances, *factors.scores
        shaped = len(rows) == 2 * k + 2 > 2 and not k % (graph.lags + 1)
        shaped = shaped and all(len(row) == p for row in rows)
        _require(
            shaped and bool(np.isfinite(rows).all()) and min(rows[1]) > 0, "the factors are garbled"
        )
    if graph.mechanisms:
        _check_mechanisms(graph)
    parents = Pattern(map(graph.ends, graph.links)).parents
    for change in graph.changes:
        _require(change.condition in graph.conditions, f"{change.condition!r} is no condition")
        if change.mechanism:
            _check_mechanism(graph.columns[change.target], change.mechanism, parents[change.target])


def _check_mechanisms(graph: Record) -> None:
    matched = graph.equations is not None and len(graph.mechanisms) == len(graph.columns)
    _require(matched, "the mechanisms do not match the columns")
    parents = Pattern(map(graph.ends, graph.links)).parents
    for j, (column, mechanism) in enumerate(zip(graph.columns, graph.mechanisms, strict=True)):
        if mechanism:
            _check_mechanism(column, mechanism, parents[j])


def _check_mechanism(column: Column, mechanism: Mechanism, parents: set[int]) -> None:
    name, law = f"the mechanism of {column.name!r}", mechanism.law
    _require(parents.issuperset(mechanism.parents), f"{name} does not match the edges")
    for fault in faults(mechanism):
        raise ValueError(f"{name} has {fault}")
    known = set(range(len(column.levels)))
    levels = isinstance(law, Levels) and known.issuperset(law.values)
    _require(levels or not known, f"{name} does not match its levels")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
