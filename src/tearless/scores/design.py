"""The terms that one family may use: its parents' functions, and products of two parents."""

from functools import cached_property
from itertools import accumulate
from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.dag.record import Shape
from tearless.jit import bare_kernel
from tearless.mechanisms.predictors import Predictor, Term, frozen
from tearless.scores.basis import CURVES, Basis, X, Z
from tearless.scores.sample import TERM_PRICE, Sample
from tearless.scores.score import Parents
from tearless.scores.terms import shrunk_gain

_MOST_PRODUCTS = 32  # columns, for one pair
_HOPEFUL = 3.0  # the gain that a pair's score test must promise
_NONE, _RANK = np.zeros(0), (slice(Z, CURVES),)


class Block(NamedTuple):
    """Columns that enter together: the products of some functions from each of its parents."""

    first: int
    last: int
    owners: tuple[int, ...]  # the parents' places in the family
    functions: tuple[slice, ...]
    straight: bool
    price: float  # beyond what the evidence charges for its coefficients
    tame: bool  # whether a log spread may take it, which must not follow a number's wild values


class Layout(NamedTuple):
    """A design's blocks as `select` takes them."""

    ends: Ints
    prices: Floats
    prior: Floats
    widest: int


class Design:
    """`D` has a row for each term. With `rows` it covers only those of the sample."""

    def __init__(self, sample: Sample, parents: Parents, rows: Ints | None = None) -> None:
        self.sample, self.parents, self.rows = sample, parents, rows
        self.bases = [sample.basis(i) for i in parents]
        self.n = sample.n if rows is None else len(rows)
        *self.offsets, self.size = 0, *accumulate([len(basis.rows) for basis in self.bases])

    @cached_property
    def D(self) -> Floats:
        return self._stacked([basis.rows for basis in self.bases])

    @cached_property
    def lines(self) -> Floats:
        """The rows of D that straight effects take."""
        return self._stacked([basis.rows[: basis.straight] for basis in self.bases])

    @cached_property
    def prior(self) -> Floats:
        return np.concatenate([_NONE, *[basis.prior for basis in self.bases]])

    @cached_property
    def blocks(self) -> list[Block]:
        blocks, price = [], self.sample.price
        for a, (basis, at) in enumerate(zip(self.bases, self.offsets, strict=True)):
            line, width, own = basis.straight, len(basis.rows), (a,)
            blocks.append(Block(at, at + line, own, (slice(0, line),), True, 0.0, not basis.bends))
            if basis.bends:
                cheap, curves = price - TERM_PRICE + 2, (slice(CURVES, width),)
                blocks.append(Block(at + Z, at + CURVES, own, _RANK, False, cheap, True))
                if width > CURVES:
                    blocks.append(Block(at + CURVES, at + width, own, curves, False, price, True))
        return blocks

    def gram(self, child: int, basis: Basis) -> Floats:
        """Of the parents' functions and the child's, which are its `basis` on the design's rows."""
        if self.rows is None:
            return self.sample.gram.of((*self.parents, child), [*self.bases, basis])
        self.D -= self.D.mean(axis=1, keepdims=True)
        return (A := np.concatenate([self.D, basis.rows])) @ A.T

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
        price, more, at = self.sample.price - TERM_PRICE + 2 * log(k * k), [], len(self.D)
        ranks = [at + Z * basis.bends for at, basis in zip(self.offsets, bases, strict=True)]
        gains = np.zeros((k, k))
        _test_products(self.D, np.array([ranks, widths]), np.ascontiguousarray(residuals), gains)
        for a, b in np.argwhere(gains > _HOPEFUL).tolist():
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
                self.blocks.append(Block(at, at + prior.size, (a, b), own, False, price, False))
                at += prior.size
        if more:
            self.D = np.concatenate([self.D, *more])
            vars(self).pop("layout", None)
        return bool(more)

    def needs(self, gains: Floats) -> Floats:
        """What each parent's blocks gain together. One whose blocks are all out gains nothing."""
        total = [0.0] * len(self.parents)
        for b in gains.nonzero()[0].tolist():
            for a in self.blocks[b].owners:
                total[a] += gains[b]
        return np.array(total)

    def is_straight(self, gains: Floats) -> bool:
        return all(self.blocks[b].straight for b in gains.nonzero()[0].tolist())

    def terms(self, B: Floats) -> list[Term]:
        """The functions of the parents that these coefficients make, a column for each output."""
        terms, same = [], frozen(np.eye(B.shape[1]))
        for a, (basis, at) in enumerate(zip(self.bases, self.offsets, strict=True)):
            if (own := B[at : at + len(basis.rows)]).any():
                terms.append(Term((basis.curve(a, own),), same))
        for first, last, owners, functions, *_ in self.blocks:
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
        ends = np.array([0, *[b.last for b in self.blocks]])
        widest = max([b.last - b.first for b in self.blocks], default=0)
        return Layout(ends, np.array([b.price for b in self.blocks]), self.prior, widest)

    def without_ranks(self, gains: Floats) -> Layout | None:
        """If normal scores have displaced their numbers: the layout without them. The two are so
        alike that no single step leads back."""
        used = gains.nonzero()[0].tolist()
        ranks = [b for b in used if self.blocks[b].functions == _RANK and b - 1 not in used]
        if not ranks:
            return None
        prices = self.layout.prices.copy()
        prices[ranks] = inf
        return self.layout._replace(prices=prices)

    @cached_property
    def spread_layout(self) -> Layout:
        extra = 2 * self.sample.price
        prices = [b.price + extra if b.tame else inf for b in self.blocks]
        return self.layout._replace(prices=np.array(prices))


@bare_kernel
def _test_products(D: Floats, lines: Ints, residuals: Floats, gains: Floats) -> None:
    """What each pair's products promise, by a score test that allows for uneven spread.

    `lines` has each parent's first row of D, and then how many it has.
    """
    for b in range(len(gains)):
        for a in range(b):
            size = lines[1, a] * lines[1, b]
            if size > _MOST_PRODUCTS:
                continue
            chi2, tests = 0.0, size * len(residuals)
            for test in range(tests):
                r, own = residuals[test // size], test % size
                x, y = D[lines[0, a] + own // lines[1, b]], D[lines[0, b] + own % lines[1, b]]
                score, variance = 0.0, 1e-30
                for t in range(len(r)):
                    term = x[t] * y[t] * r[t]
                    score, variance = score + term, variance + term * term
                chi2 += score * score / variance
            gains[a, b] = shrunk_gain(chi2, tests)
