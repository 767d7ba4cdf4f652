"""How a column follows from its parents: plain data that predicts, samples and scores."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from numpy.random import Generator

from tearless.arrays import Floats
from tearless.mechanisms.laws import Law

T = TypeVar("T")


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
        return self.draw(X, rng.standard_normal(len(X)))

    def draw(self, X: Floats, z: Floats) -> Floats:
        """The values that standard Gaussian noise z gives. The same z makes two runs comparable."""
        return self.law.draw(X[:, self.parents], z)

    def log_prob(self, X: Floats, y: Floats) -> Floats:
        """The log of y's density in each row, or of its probability if the column is discrete."""
        return self.law.log_prob(X[:, self.parents], y)

    def parts(self, kind: type[T]) -> Iterator[T]:
        """Each part of the law that is of this kind, at any depth."""
        stack: list[object] = [self.law]
        while stack:
            if isinstance(part := stack.pop(), kind):
                yield part
            if isinstance(part, tuple):
                stack += part
