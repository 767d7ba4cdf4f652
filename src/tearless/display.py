"""The progress of a fit, shown on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from tearless.jit.ahead import on_first_compilation
from tearless.monitor import Monitor
from tearless.options import Options

COMPILING = "Compiling for this machine. Later runs use the cache and start at once."


def is_shown(options: Options) -> bool:
    if options.progress is None:
        return sys.stderr is not None and sys.stderr.isatty()
    return bool(options.progress)


@contextmanager
def monitored(options: Options) -> Iterator[Monitor]:
    """The monitor of one fit. It shows the stage and the time so far, and then how the fit ended.

    There is no bar, because a fit does not know how much of its work is left.
    """
    if not is_shown(options):
        yield Monitor(options.time_limit)
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, highlight=False, markup=False)
    line = Progress(
        SpinnerColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", style="bold", markup=False),
        TextColumn("{task.fields[detail]}", style="dim", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_interactive or console.is_jupyter),
    )
    task = line.add_task("Reading", total=None, detail="")
    start = monotonic()

    def show(stage: str, detail: str) -> None:
        if line.disable and stage != line.tasks[0].description:  # A log gets one line a stage.
            console.print(f"{stage} ({monotonic() - start:.1f} s)")
        line.update(task, description=stage, detail=detail)

    monitor = Monitor(options.time_limit, show)
    with line, on_first_compilation(lambda: console.print(COMPILING, style="dim")):
        yield monitor
    ending = "Stopped at the time limit after" if monitor.timed_out else "Done in"
    console.print(f"{ending} {monotonic() - start:.2f} s.", style="dim")
