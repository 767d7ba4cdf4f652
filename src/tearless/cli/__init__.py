"""The `tearless` command. Each subcommand imports the numerical libraries only when it runs."""

import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from tearless import __version__
from tearless.cli import fitting, graphs, simulating
from tearless.cli.terminal import say
from tearless.errors import InputError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda name: name.replace("_", "-"),  # --random_state works too.
    },
)
for command in (
    fitting.fit,
    fitting.path,
    graphs.convert,
    graphs.effect,
    graphs.sample,
    graphs.compare,
    simulating.simulate,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tearless {__version__}")
        raise typer.Exit


@app.callback()
def tearless(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn a causal graph from a table. Start with: tearless fit data.csv"""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0, with 2 after a refusal of the input or the options, or with 130 after Ctrl-C."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        sys.exit(app(list(arguments) or ["--help"], prog_name="tearless", standalone_mode=False))
    except typer.TyperException as error:
        say(f"Error: {error.format_message()}", "red")
    except InputError as error:
        say(f"Error: {error}", "red")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(2)
