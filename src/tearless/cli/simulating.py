"""The command that makes test data."""

from pathlib import Path
from typing import Annotated, Any

import tearless
from tearless.cli import flags
from tearless.cli.delivery import GraphDelivery, check_table_destination, deliver_table
from tearless.errors import InputError
from tearless.options.simulating import SimulationOptions


@flags.with_options(SimulationOptions)
def simulate(
    output: flags.TableOutput = None,
    truth: Annotated[
        list[Path] | None, flags.repeatable("FILE", "Write the true graph here.")
    ] = None,
    **options: Any,
) -> None:
    """Draw a random graph, and a table from it."""
    check_table_destination(output)
    if output and output.resolve() in map(Path.resolve, truth or []):
        raise InputError(f"The table and its true graph cannot both go to {str(output)!r}.")
    delivery = GraphDelivery(truth, None, False)
    simulation = tearless.simulate(**options)
    delivery.deliver(tearless.Graph.of(simulation.truth), quietly=True)
    deliver_table(simulation.data, output)
