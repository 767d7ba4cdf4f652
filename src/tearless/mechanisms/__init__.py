"""How a column follows from its parents: plain data that predicts, samples and scores."""

from typing import NamedTuple

from numpy.random import Generator

from tearless.arrays import Floats
from tearless.mechanisms.laws import Law


class Mechanism(NamedTuple):
    """`X` has a row for each case and a column for each node, where column i at lag k is k d + i.

    A number is in the user's units, and a column with levels holds their positions. The parents'
    cells must not be missing.
    """

    parents: tuple[int, ...]
    law: Law

    def predict(self, X: Floats) -> Floats:
        """The column's mean in each row. For a category, ask the law for its `probabilities`."""
        return self.law.mean(X[:, self.parents])

    def sample(self, X: Floats, rng: Generator) -> Floats:
        return self.law.sample(X[:, self.parents], rng)

    def log_prob(self, X: Floats, y: Floats) -> Floats:
        """The log of y's density in each row, or of its probability if the column is discrete."""
        return self.law.log_prob(X[:, self.parents], y)
