"""The command line's options, made from their declarations in `tearless.options`."""

import csv
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from typer import Option

from tearless.errors import InputError
from tearless.options.declare import declared

Command = Callable[..., None]

_FIRST_TOPICS = (None, "Model", "Output", "Knowledge", "Confidence", "Columns", "Time series")

Outputs = Annotated[
    list[Path] | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also write the graph here. Repeatable. The extension picks the format: "
        "json, csv, html, png, svg, dot, graphml, gml, bif, dagitty or txt (Tetrad).",
        rich_help_panel="Output",
    ),
]
Kind = Annotated[
    str | None,
    Option(
        metavar="KIND",
        help="What a png or svg shows: graph, heatmap, shapes or convergence.",
        rich_help_panel="Output",
    ),
]
Member = Annotated[
    bool,
    Option(
        "--member",
        metavar=" ",
        help="Give undecided edges the directions of one DAG that fits as well as any.",
        rich_help_panel="Output",
    ),
]
TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="A CSV file. By default standard output."),
]


def repeatable(metavar: str, help: str, topic: str | None = None) -> Any:
    return Option(metavar=metavar, help=f"{help} Repeatable.", rich_help_panel=topic)


Forbid = Annotated[list[str] | None, repeatable("CAUSE,EFFECT", "Forbid this edge.", "Knowledge")]
Require = Annotated[list[str] | None, repeatable("CAUSE,EFFECT", "Require this edge.", "Knowledge")]
Tier = Annotated[
    list[str] | None,
    repeatable("NAMES", "Columns that cannot cause those of an earlier --tier.", "Knowledge"),
]
Exogenous = Annotated[
    list[str] | None,
    repeatable("NAMES", "Columns that no other causes, at any lag.", "Knowledge"),
]
KnowledgeFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A Tetrad knowledge file.", rich_help_panel="Knowledge"),
]


def with_options(options: type, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Turn a command's `**options` into one flag per declared option, but those in `without`.

    The command gets only the options that the user gave, in the form that Python takes them.
    """
    declarations = declared(options)
    kinds = {field.name: _bare(field.type) for field in fields(options)}

    def decorate(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        names = [name for name in kinds if name not in {*without, *(p.name for p in own)}]

        @wraps(command)
        def wrapper(**given: Any) -> None:
            for name in names:
                value, default = given.pop(name), declarations[name].default
                if type(default) is int and str(value).isdecimal():  # It may also be a word.
                    value = int(value)
                if value != default:
                    given[name] = _PARSERS[kinds[name]](value) if type(value) is list else value
            command(**given)

        flags = [_flag(name, kinds[name], *declarations[name][:3]) for name in names]
        flags += [p.replace(kind=p.KEYWORD_ONLY) for p in own]
        wrapper.__signature__ = Signature(sorted(flags, key=_place))  # type: ignore[attr-defined]
        return wrapper

    return decorate


def _place(parameter: Parameter) -> int:
    """The help starts with the topics that most users need."""
    topic = parameter.annotation.__metadata__[0].rich_help_panel
    return [*_FIRST_TOPICS, topic].index(topic)


def _bare(annotation: Any) -> Any:
    """`Sequence[str] | None` is `Sequence`, and so on. What has no type of its own is text."""
    if type(None) in get_args(annotation):
        annotation = get_args(annotation)[0]
    return str if annotation is Any else get_origin(annotation) or annotation


def _flag(name: str, kind: Any, default: Any, topic: str, help: str) -> Parameter:
    flag = "--" + name.replace("_", "-")
    if kind is bool and default is not False:
        flag += f"/--no-{flag[2:]}"
    metavar = _METAVARS[kind]
    annotation = Annotated[  # type: ignore[valid-type]
        (list[str] if kind in _PARSERS else kind) | None,
        Option(flag, metavar=metavar, help=help, rich_help_panel=topic, show_default=bool(default)),
    ]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def items(texts: Sequence[str]) -> list[str]:
    """Split at commas. As in a CSV file, a name with a comma of its own goes in double quotes."""
    try:
        return [item for row in csv.reader(texts, skipinitialspace=True) for item in row]
    except csv.Error:
        raise InputError(f"Put a name with a line break in double quotes: {texts!r}.") from None


def assignments(texts: Sequence[str]) -> dict[str, str]:
    return dict(pairs(texts))


def pairs(texts: Sequence[str]) -> list[tuple[str, str]]:
    """`a=1,b=2` as names and values."""
    parts = [item.rpartition("=") for item in items(texts)]
    for name, _, value in parts:
        if not name:
            raise InputError(f"Expected NAME=VALUE, not {value!r}.")
    return [(name, value) for name, _, value in parts]


def edge(text: str) -> list[str]:
    """`a,b` or `a -> b` as a pair."""
    names = items([text])
    if len(names) == 1:
        names = [name.strip() for name in names[0].split("->")]
    if len(names) != 2:
        raise InputError(f"Expected an edge as CAUSE,EFFECT, not {text!r}.")
    return names


def knowledge_option(
    file: Path | None,
    forbid: list[str] | None,
    require: list[str] | None,
    tier: list[str] | None,
    exogenous: list[str] | None,
) -> dict[str, Any]:
    """A knowledge file and the flags as the one option `knowledge`, if there is any."""
    if not (file or forbid or require or tier or exogenous):
        return {}
    from tearless.io.knowledge import Knowledge

    known = Knowledge.read(file) if file else Knowledge()
    if tier and known.tiers:
        raise InputError(f"Give the tiers either in {str(file)!r} or by --tier, not both.")
    forbidden = [*known.forbidden, *map(edge, forbid or [])]
    required = [*known.required, *map(edge, require or [])]
    tiers = known.tiers or [items([names]) for names in tier or []]
    return {"knowledge": Knowledge(forbidden, required, tiers, items(exogenous or []))}


_PARSERS: dict[Any, Callable[[Sequence[str]], Any]] = {Sequence: items, Mapping: assignments}
_METAVARS = {Sequence: "A,B", Mapping: "NAME=TYPE", str: "TEXT", int: "N", float: "X", bool: " "}
