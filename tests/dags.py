"""DAGs as lists of edges, and their equivalence classes by brute force."""

from itertools import combinations, permutations


def random_dag(d, density, rng, lagged=0):
    """Sources from d up are lagged."""
    edges = [*combinations(rng.permutation(d).tolist(), 2)]
    edges += [(d + i, j) for i in range(lagged) for j in range(d)]
    return [edge for edge in edges if rng.random() < density]


def colliders(edges):
    return {
        (min(a, c), b, max(a, c))
        for (a, b), (c, e) in combinations(edges, 2)
        if b == e and (a, c) not in edges and (c, a) not in edges
    }


def members(d, edges):
    """Every DAG with the same links and the same colliders (Verma and Pearl, 1990)."""
    dags = {
        frozenset((i, j) if i >= d or place[i] < place[j] else (j, i) for i, j in edges)
        for place in permutations(range(d))
    }
    wanted = colliders(set(edges))
    return sorted(sorted(dag) for dag in dags if colliders(dag) == wanted)
