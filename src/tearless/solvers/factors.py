"""The Cholesky factors of LANES small systems at once, each in a lane of the same vectors.

One such factor would keep a processor waiting on each result. Every array here is a panel, LANES
wide. L holds the lower triangle row after row, and `inverse` the inverse of its diagonal. Where
that is 0 the unknown is held at zero, so a smaller system can fill up with any finite rows.
"""

from tearless.arrays import Floats
from tearless.jit import bare_subroutine
from tearless.simd import if_less, root, store, vectors

LANES = 8
load, spread = vectors(LANES)


@bare_subroutine
def triangle(rows: int) -> int:
    """The size of so many rows of L, and so where the next one starts."""
    return rows * (rows + 1) >> 1


@bare_subroutine
def extend(
    L: Floats,
    inverse: Floats,
    first: int,
    k: int,
    mu: float,
    ridges: Floats,
    live: Floats,
    y: Floats,
) -> None:
    """Turn rows `first` to k of H into those of the factor of H + μ ridges, and y into L⁻¹y.

    `inverse` comes in with the sign that each unknown must take given those before it, or 0 for
    either. One that would not is no longer `live`, and is held at zero.
    """
    zero = spread(0.0)
    for block in range(first, k, 4):
        end = min(block + 4, k)
        for b in range(end):
            own = triangle(b)
            if b >= block:
                # A ridge just above rounding error keeps H definite when rows are few.
                floor = spread(1e-13) * load(L, own + b) + spread(1e-300)
                rest, pull = load(L, own + b) + floor + spread(mu) * load(ridges, b), load(y, b)
                for c in range(b):
                    entry = load(L, own + c)
                    rest, pull = rest - entry * entry, pull - entry * load(y, c)
                alive = if_less(pull * load(inverse, b), zero, zero, load(live, b))
                pivot = alive / root(if_less(rest, floor, floor, rest))
                store(live, b, alive), store(inverse, b, pivot), store(y, b, pull * pivot)
            top = max(block, b + 1)
            if top < end:  # Four rows share each load of row b. The last may stand for several.
                r0, r1 = triangle(top), triangle(min(top + 1, end - 1))
                r2, r3 = triangle(min(top + 2, end - 1)), triangle(end - 1)
                s0, s1, s2, s3 = load(L, r0 + b), load(L, r1 + b), load(L, r2 + b), load(L, r3 + b)
                for c in range(b):
                    entry = load(L, own + c)
                    s0, s1 = s0 - load(L, r0 + c) * entry, s1 - load(L, r1 + c) * entry
                    s2, s3 = s2 - load(L, r2 + c) * entry, s3 - load(L, r3 + c) * entry
                pivot = load(inverse, b)
                store(L, r0 + b, s0 * pivot), store(L, r1 + b, s1 * pivot)
                store(L, r2 + b, s2 * pivot), store(L, r3 + b, s3 * pivot)


@bare_subroutine
def forward(L: Floats, inverse: Floats, y: Floats, first: int, k: int) -> None:
    """Overwrite y, which is zero before row `first`, with L⁻¹y."""
    for a in range(first, k):
        entry, own = load(y, a), triangle(a)
        for b in range(first, a):
            entry -= load(L, own + b) * load(y, b)
        store(y, a, entry * load(inverse, a))


@bare_subroutine
def backward(L: Floats, inverse: Floats, y: Floats, x: Floats, k: int) -> None:
    """Set x = L⁻ᵀy."""
    for a in range(k - 1, -1, -1):
        entry, at = load(y, a), triangle(k - 1) + a
        for b in range(k - 1, a, -1):
            entry -= load(L, at) * load(x, b)
            at -= b
        store(x, a, entry * load(inverse, a))


@bare_subroutine
def project(y: Floats, normals: Floats, first: int, last: int, k: int) -> None:
    """Take out of y its parts along these of the orthonormal `normals`, which have k rows each."""
    for n in range(first, last):
        along = spread(0.0)
        for a in range(k):
            along += load(normals, n * k + a) * load(y, a)
        for a in range(k):
            store(y, a, load(y, a) - along * load(normals, n * k + a))
