"""The terms that one family may use: its parents' functions, and products of two parents."""

from functools import cached_property
from itertools import accumulate, compress
from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.dag.record import Shape
from tearless.mechanisms.predictors import Predictor, Term, frozen
from tearless.scores.basis import CURVES, X, Z
from tearless.scores.sample import TERM_PRICE, Sample
from tearless.scores.score import Parents
from tearless.scores.terms import shrunk_gain

_MOST_PRODUCTS = 32  # columns, for one pair
_NONE, _RANK = np.zeros(0), (slice(Z, CURVES),)


class Block(NamedTuple):
    """Columns that enter together: the products of some functions from each of its parents."""

    first: int
    last: int
    owners: tuple[int, ...]  # the parents' places in the family
    functions: tuple[slice, ...]
    straight: bool
    price: float  # beyond what the evidence charges for its coefficients


class Layout(NamedTuple):
    """A design's blocks as `select` takes them."""

    blocks: Ints
    prices: Floats
    prior: Floats


class Design:
    """`D` has a row for each term. With `rows` it covers only those of the sample."""

    def __init__(self, sample: Sample, parents: Parents, rows: Ints | None = None) -> None:
        self.sample, self.parents, self.rows = sample, parents, rows
        self.bases = [sample.basis(i) for i in parents]
        self.n = sample.n if rows is None else len(rows)
        self.offsets = [0, *accumulate(len(basis.rows) for basis in self.bases)][:-1]

    @cached_property
    def D(self) -> Floats:
        return self._stacked([basis.rows for basis in self.bases])

    @cached_property
    def lines(self) -> Floats:
        """The rows of D that straight effects take."""
        return self._stacked([basis.rows[: basis.straight] for basis in self.bases])

    @cached_property
    def prior(self) -> Floats:
        return np.concatenate([_NONE, *(basis.prior for basis in self.bases)])

    @cached_property
    def blocks(self) -> list[Block]:
        blocks, price = [], self.sample.price
        for a, (basis, at) in enumerate(zip(self.bases, self.offsets, strict=True)):
            parts = [(0, basis.straight, 0.0)]
            if basis.bends:
                parts += [(Z, CURVES, price - TERM_PRICE + 2), (CURVES, len(basis.rows), price)]
            blocks += [
                Block(at + low, at + high, (a,), (slice(low, high),), not low, cost)
                for low, high, cost in parts
                if low < high
            ]
        return blocks

    def _stacked(self, parts: list[Floats]) -> Floats:
        if self.rows is not None:
            parts = [part.take(self.rows, axis=1) for part in parts]
        return np.concatenate(parts) if parts else np.empty((0, self.n))

    def add_products(self, residuals: Floats) -> bool:
        """Add those that the residuals' rows point to. Returns whether there were any."""
        k, bases = len(self.bases), self.bases
        if k < 2:
            return False
        widths = [basis.straight for basis in bases]
        ranks = [at + Z * basis.bends for at, basis in zip(self.offsets, bases, strict=True)]
        M = self.D[[at + c for at, width in zip(ranks, widths, strict=True) for c in range(width)]]
        squares, chi2 = M * M, np.zeros((len(M), len(M)))
        for r in residuals:
            chi2 += ((M * r) @ M.T) ** 2 / ((squares * (r * r)) @ squares.T + 1e-30)
        sizes = np.outer(widths, widths)
        if len(M) > k:
            firsts = np.cumsum(widths) - widths
            chi2 = np.add.reduceat(np.add.reduceat(chi2, firsts), firsts, axis=1)
        hopeful = (shrunk_gain(chi2, sizes * len(residuals)) > 3) & (sizes <= _MOST_PRODUCTS)
        pairs = [(a, b) for a, b in np.argwhere(hopeful).tolist() if a < b]
        price, more, at = self.sample.price - TERM_PRICE + 2 * log(k * k), [], len(self.D)
        for a, b in pairs:
            for kind in (X, Z) if bases[a].bends or bases[b].bends else (X,):
                lows = [kind * bases[c].bends for c in (a, b)]
                own = slice(lows[0], lows[0] + widths[a]), slice(lows[1], lows[1] + widths[b])
                first, second = (
                    self._stacked([bases[c].rows[f]]) for c, f in zip((a, b), own, strict=True)
                )
                more.append((first[:, None] * second).reshape(-1, self.n))
                more[-1] -= more[-1].mean(axis=1, keepdims=True)
                prior = np.outer(bases[a].prior[own[0]], bases[b].prior[own[1]])
                self.prior = np.append(self.prior, prior)
                self.blocks.append(Block(at, at + prior.size, (a, b), own, False, price))
                at += prior.size
        if more:
            self.D = np.concatenate([self.D, *more])
            vars(self).pop("layout", None)
        return bool(more)

    def needs(self, gains: Floats) -> Floats:
        """What each parent's blocks gain together. One whose blocks are all out gains nothing."""
        total = [0.0] * len(self.parents)
        for block, gain in zip(self.blocks, gains.tolist(), strict=False):
            for a in block.owners * (gain > 0):
                total[a] += gain
        return np.array(total)

    def is_straight(self, gains: Floats) -> bool:
        return all(
            b.straight or not gain for b, gain in zip(self.blocks, gains.tolist(), strict=False)
        )

    def terms(self, B: Floats) -> list[Term]:
        """The functions of the parents that these coefficients make, a column for each output."""
        terms, same = [], frozen(np.eye(B.shape[1]))
        for a, (basis, at) in enumerate(zip(self.bases, self.offsets, strict=True)):
            if (own := B[at : at + len(basis.rows)]).any():
                terms.append(Term((basis.curve(a, own),), same))
        for first, last, owners, functions, _, _ in self.blocks:
            if len(owners) > 1 and B[first:last].any():
                curves = (
                    self.bases[a].curve(a, np.eye(len(self.bases[a].rows))[:, own])
                    for a, own in zip(owners, functions, strict=True)
                )
                terms.append(Term(tuple(curves), frozen(B[first:last])))
        return terms

    def predictor(self, terms: list[Term], mean: Floats) -> Predictor:
        """The sum of the terms, moved to this mean over the rows."""
        P = self.sample.values[list(self.parents)].T
        found = Predictor((0.0,) * len(mean), tuple(terms))(
            P if self.rows is None else P[self.rows]
        )
        return Predictor(tuple((mean - found.mean(axis=0)).tolist()), tuple(terms))

    def shapes(self, B: Floats) -> list[Shape | None]:
        """Of each parent's effect under these coefficients, if it has any."""
        shapes: list[Shape | None] = [None] * len(self.parents)
        for block in self.blocks:  # The more elaborate come later.
            if B[block.first : block.last].any():
                for a in block.owners:
                    bent: Shape = "curve" if len(block.owners) == 1 else "interaction"
                    shapes[a] = "straight" if block.straight else bent
        return shapes

    @cached_property
    def layout(self) -> Layout:
        """A lone column is not shrunk, and costs log n. That is the Gaussian score's rule."""
        blocks = np.array([(b.first, b.last, b.straight) for b in self.blocks], np.int64)
        lone, prior = [b.last - b.first == 1 for b in self.blocks], self.prior.copy()
        prior[[b.first for b in compress(self.blocks, lone)]] = inf
        prices = [b.price + alone * log(self.n) for b, alone in zip(self.blocks, lone, strict=True)]
        return Layout(blocks.reshape(-1, 3), np.array(prices), prior)

    def without_ranks(self, gains: Floats) -> Layout | None:
        """If normal scores have displaced their numbers: the layout without them. The two are so
        alike that no single step leads back."""
        ranks = [
            k
            for k, b in enumerate(self.blocks)
            if b.functions == _RANK and gains[k] > gains[k - 1] == 0
        ]
        if not ranks:
            return None
        prices = self.layout.prices.copy()
        prices[ranks] = inf
        return self.layout._replace(prices=prices)

    @cached_property
    def spread_layout(self) -> Layout:
        """For a log spread, which must not follow a number's wild values."""
        wild = [
            len(b.owners) > 1 or (b.straight and self.bases[b.owners[0]].bends) for b in self.blocks
        ]
        blocks, prices, prior = self.layout
        return Layout(
            blocks * (1, 1, 0), np.where(wild, inf, prices + 2 * self.sample.price), prior
        )
