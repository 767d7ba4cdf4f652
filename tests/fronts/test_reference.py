"""The reference page is in step with the code. Run this file to rewrite its option tables."""

import re
from dataclasses import fields
from pathlib import Path

from typer.main import get_command

import tearless
from tearless.cli import app
from tearless.options import Options
from tearless.options.declare import declared
from tearless.options.simulating import SimulationOptions

PAGE = Path(__file__).parents[2] / "docs/reference.md"
OPTIONS = {"Options": Options, "SimulationOptions": SimulationOptions}
TEXT = PAGE.read_text(encoding="utf-8")


def tables(options):
    topics = {}
    for name, (default, topic, help, _) in declared(options).items():
        shown = "" if default is None else f"`{default!r}`"
        meaning = re.sub("([<|])", r"\\\1", help)
        topics.setdefault(topic, []).append(f"| `{name}` | {shown} | {meaning} |\n")
    return "".join(
        f"\n| {topic} | default | |\n| --- | --- | --- |\n{''.join(rows)}"
        for topic, rows in topics.items()
    )


def refreshed(text):
    marked = re.compile(r"(<!-- (\w+), as declared -->\n).*?(<!-- end -->)", re.DOTALL)
    text, count = marked.subn(lambda old: f"{old[1]}{tables(OPTIONS[old[2]])}\n{old[3]}", text)
    assert count == len(OPTIONS)
    return text


def test_the_option_tables_are_the_declarations():
    assert refreshed(TEXT) == TEXT, f"Run: python {__file__}"


def test_every_public_name_is_there():
    names = [*tearless.__all__, *(name for name in vars(tearless.Graph) if name[0] != "_")]
    names += [field.name for field in fields(tearless.Graph((), ()).report)]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", TEXT)] == []


def test_every_command_and_flag_is_there():
    for name, command in get_command(app).commands.items():
        assert f"`{name} " in TEXT or f"`{name}`" in TEXT
        for flag in command.params:
            if flag.param_type_name == "option":
                assert f"`{flag.opts[0]}" in TEXT or f"| `{flag.name}` |" in TEXT, flag.name


if __name__ == "__main__":
    PAGE.write_text(refreshed(TEXT), encoding="utf-8")
