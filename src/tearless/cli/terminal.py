"""The two streams. Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console


def say(message: str, colour: str | None = None) -> None:
    """One line on standard error. It may quote the user's text, which must not act there."""
    from tearless.dag.text import printable

    with suppress(OSError):  # A full log must not cost the result.
        typer.secho(printable(message), fg=colour, err=True)


def is_terminal() -> bool:
    return sys.stdout.isatty()


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def pipe(text: str | bytes) -> None:
    """Write for a program to read: UTF-8, whatever the locale."""
    rest = memoryview(text.encode(errors="backslashreplace") if isinstance(text, str) else text)
    while rest:  # An unbuffered stream takes what fits on the disk, and complains only next time.
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


@contextmanager
def explaining_the_first_run(options: dict[str, Any]) -> Iterator[None]:
    """Say why the first run is slow, even where there is no progress display to say it."""
    from tearless.display import COMPILING
    from tearless.jit.ahead import on_first_compilation

    silent = "progress" not in options and not sys.stderr.isatty()
    with on_first_compilation(lambda: say(COMPILING) if silent else None):
        yield
