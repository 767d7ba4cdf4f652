"""The options of a fit, as the call and the command that repeat it."""

import shlex
from collections.abc import Iterable
from typing import Any

from tearless.dag.record import Report
from tearless.io.csv_cells import line
from tearless.options import Options
from tearless.options.declare import declared

_OUTPUT = "report.html"
_KNOWLEDGE_FLAGS = {"forbidden": "--forbid", "required": "--require", "tiers": "--tier"}
# For these, False differs from leaving the flag out.
_THREE_WAY = {name for name, known in declared(Options).items() if known.default is not False}


def python_call(report: Report) -> str:
    arguments = [repr(report.file) if report.file else "data"]
    for name, value in report.options.items():
        if name == "knowledge" and isinstance(value, dict):
            parts = ", ".join(f"{part}={groups!r}" for part, groups in value.items() if groups)
            arguments.append(f"knowledge=tearless.Knowledge({parts})")
        else:
            arguments.append(f"{name}={value!r}")
    if len(inside := ", ".join(arguments)) > 60:
        inside = "\n" + "".join(f"    {argument},\n" for argument in arguments)
    return f"import tearless\n\ngraph = tearless.learn({inside})\ngraph.save({_OUTPUT!r})"


def command(report: Report) -> str | None:
    """None where an option is a matrix, which no command line can hold."""
    if report.options.get("initial_weights") is not None:
        return None
    words = ["tearless", "fit", "./" * report.file.startswith("-") + report.file or "FILE"]
    for name, value in report.options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or (value is False and name not in _THREE_WAY):
            continue
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{flag[2:]}")
        elif name == "knowledge" and isinstance(value, dict):
            for part, option in _KNOWLEDGE_FLAGS.items():
                words += [f"{option}={_row(names)}" for names in value.get(part, ())]
        elif name == "targets" and isinstance(value, dict):
            aims = (f"{label}={name}" for label in value for name in value[label] or [""])
            words.append(f"{flag}={_row(aims)}")
        elif isinstance(value, dict):
            words.append(f"{flag}={_row(f'{key}={_type(each)}' for key, each in value.items())}")
        else:
            words.append(f"{flag}={_row(value) if isinstance(value, list) else value}")
    return shlex.join([*words, "-o", _OUTPUT])


def _type(wanted: Any) -> Any:
    return "<".join(map(str, wanted)) if isinstance(wanted, list) else wanted


def _row(names: Iterable[Any]) -> str:
    return line(names).removesuffix("\n")
