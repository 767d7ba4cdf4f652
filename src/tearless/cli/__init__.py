"""The `tearless` command. Each subcommand imports the numerical libraries only when it runs."""

import atexit
import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Timer
from typing import Annotated, Any, NoReturn

import typer

from tearless import __version__
from tearless.cli import fitting, graphs, questions, simulating
from tearless.cli.terminal import say
from tearless.errors import InputError

_UNWRITABLE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF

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
    questions.effect,
    questions.adjustment_sets,
    questions.check,
    questions.query,
    questions.predict,
    questions.sample,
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
    """Exit with 0, with 2 after a refusal or a failure to write, or with 130 after Ctrl-C."""
    if arguments is None:
        arguments = sys.argv[1:]
        _take_over_the_process()
    try:
        code = app(list(arguments) or ["--help"], prog_name="tearless", standalone_mode=False)
        sys.stdout.flush()
        sys.exit(code)
    except typer.TyperException as error:
        say(f"Error: {error.format_message()}", "red")
    except InputError as error:
        say(f"Error: {error}", "red")
    except OSError as error:
        if error.errno not in _UNWRITABLE or error.filename:
            raise
        say(f"Error: Cannot write the output. {error.strerror}.", "red")
        with suppress(OSError):
            sys.stdout.close()  # Or else Python tries again as it exits, and complains.
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(2)


def _take_over_the_process() -> None:
    """Settings that a command may make, and a library must not."""
    # Sweeping the libraries' objects, as they load and again at the exit, would take a fifth of a
    # small fit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.stdout, sys.stderr = (each or open(os.devnull, "w") for each in (sys.stdout, sys.stderr))  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]

    def repeat_a_lost_interrupt(lost: Any) -> None:
        # Ctrl-C often lands in a callback from Numba's compiler, which cannot pass it on.
        if lost.exc_type is KeyboardInterrupt:
            Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = repeat_a_lost_interrupt
