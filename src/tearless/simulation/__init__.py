"""Tables drawn from a known graph, to test a method on."""

from tearless.simulation.sampling import Simulation, simulate

__all__ = ["Simulation", "simulate"]
