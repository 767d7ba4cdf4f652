"""How high each node of a layered drawing stands, once the order within the layers is fixed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate

from tearless.dag.equivalence import Pair

_MAX_SWEEPS, _MAX_MOVES = 40, 20_000


def levels(
    layers: Sequence[Sequence[int]], heights: Mapping[int, float], legs: Sequence[Pair], gap: float
) -> dict[int, float]:
    """Make the legs as level as they can be, with the top at 0. A bend is a node of no height.

    Each layer in turn moves to the weighted mean of its neighbours, as far as its order allows.
    Later sweeps favour the legs that are nearly level already, which straightens long edges.
    """

    def distance(a: int, b: int) -> float:
        boxes = bool(heights[a]) + bool(heights[b])
        return (heights[a] + heights[b]) / 2 + gap * (0.55, 0.8, 1.0)[boxes]

    packed = [list(accumulate(map(distance, nodes, nodes[1:]), initial=0.0)) for nodes in layers]
    y = {
        node: offset - offsets[-1] / 2
        for nodes, offsets in zip(layers, packed, strict=True)
        for node, offset in zip(nodes, offsets, strict=True)
    }
    ends: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for a, b in legs:
        stiffness = 3.0 ** ((not heights[a]) + (not heights[b]))
        ends[a].append((b, stiffness))
        ends[b].append((a, stiffness))

    sweeps = min(_MAX_SWEEPS, _MAX_MOVES // len(y))
    for sweep in range(sweeps):
        slack = 200 * 0.002 ** (sweep / sweeps)
        for nodes, offsets in list(zip(layers, packed, strict=True))[:: 1 if sweep % 2 else -1]:
            wishes = []
            for node, offset in zip(nodes, offsets, strict=True):
                pulls = [(y[end], k / (abs(y[end] - y[node]) + slack)) for end, k in ends[node]]
                total = sum(pull for _, pull in pulls)
                wishes.append((sum(level * pull for level, pull in pulls) / total - offset, total))
            for node, offset, shift in zip(nodes, offsets, _rising(wishes), strict=True):
                y[node] = offset + shift
    top = min(y[node] - heights[node] / 2 for node in y)
    return {node: level - top for node, level in y.items()}


def _rising(wishes: Sequence[tuple[float, float]]) -> list[float]:
    """The nearest sequence to these (value, weight) that never falls: pool adjacent violators.

    SciPy has this, but importing its optimisers takes longer than the whole layout.
    """
    pools: list[tuple[float, float, int]] = []
    for value, weight in wishes:
        count = 1
        while pools and pools[-1][0] > value:
            before, mass, members = pools.pop()
            value = (value * weight + before * mass) / (weight + mass)
            weight, count = weight + mass, count + members
        pools.append((value, weight, count))
    return [value for value, _, count in pools for _ in range(count)]
