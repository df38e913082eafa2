"""Definition 4.4's connected unweighted graph, held as its matrix of shortest distances.

Two vertices share an edge where their distance is 1. Vertex `v` is agent `v + 1`, since agent 0 is
the pooled agent, which has no vertex.
"""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array

UNREACHABLE = 2**14 - 1  # the sum of two fits in int16


@dataclass(frozen=True)
class EdgeFlip:
    """The addition or removal of one edge. It changes distances only between its two sets."""

    left: Array  # vertices
    right: Array  # vertices, disjoint from `left`
    distance: Array  # (left, right) after the flip

    def apply(self, distance: Array) -> None:
        """Write the new distances into the matrix that this flip was computed from."""
        distance[self.left[:, None], self.right] = self.distance
        distance[self.right[:, None], self.left] = self.distance.T


def compute_distances(adjacency: Array) -> Array:
    """Return all shortest distances, by breadth-first search from every vertex at once."""
    edges = adjacency.astype(np.float32)
    frontier = np.eye(len(edges), dtype=bool)
    distance = np.where(frontier, 0, UNREACHABLE).astype(np.int16)
    for level in range(1, len(edges)):
        frontier = (frontier.astype(np.float32) @ edges > 0) & (distance == UNREACHABLE)
        if not frontier.any():
            break
        distance[frontier] = level
    return distance


def generate_random_graph(
    vertex_count: int, edge_probability: float, generator: np.random.Generator
) -> Array:
    """Return the distances of a random connected graph (Algorithm 1, line 3).

    Separate components are joined, since resampling would not end at a low `edge_probability`.
    """
    adjacency = np.triu(generator.random((vertex_count, vertex_count)) < edge_probability, 1)
    distance = compute_distances(adjacency | adjacency.T)
    if (distance < UNREACHABLE).all():
        return distance
    roots = np.unique(np.argmax(distance < UNREACHABLE, axis=1))
    adjacency[roots[generator.integers(np.arange(1, len(roots)))], roots[1:]] = True
    return compute_distances(adjacency | adjacency.T)


def compute_mean_distance(distance: Array) -> float:
    """Return the mean distance between distinct vertices; 1 if there are fewer than two."""
    pair_count = len(distance) * (len(distance) - 1)
    return int(distance.sum()) / pair_count if pair_count else 1.0


def add_vertices(distance: Array, count: int) -> Array:
    """Return the graph with `count` further vertices, and the same distances among the others.

    Each new vertex is joined to an earlier one and to all its neighbors, so it is no shortcut.
    """
    extended = np.pad(distance, (0, count))
    for vertex in range(max(len(distance), 1), len(extended)):
        row = np.maximum(extended[vertex // 2, :vertex], 1)
        extended[vertex, :vertex] = extended[:vertex, vertex] = row
    return extended


def flip_edge(distance: Array, first: int, second: int) -> EdgeFlip | None:
    """Return the effect of flipping an edge, or None if that would disconnect the graph."""
    if distance[first, second] > 1:
        difference = distance[second] - distance[first]
        (left,), (right,) = (difference > 1).nonzero(), (difference < -1).nonzero()
        through_edge = distance[first, left, None] + 1 + distance[second, right]
        return EdgeFlip(left, right, np.minimum(distance[left[:, None], right], through_edge))

    in_left = _find_dependent_vertices(distance, first, second)
    in_right = _find_dependent_vertices(distance, second, first)
    # No other edge joins the two sets, so a path between them now visits a vertex of neither.
    (left,), (right,), is_other = in_left.nonzero(), in_right.nonzero(), ~(in_left | in_right)
    if not is_other.any():
        return None
    path_lengths = distance[left][:, None, is_other] + distance[right][:, is_other]
    return EdgeFlip(left, right, path_lengths.min(axis=2))


def _find_dependent_vertices(distance: Array, source: int, target: int) -> Array:
    """Return the mask of vertices whose shortest paths to `target` all end with this edge."""
    is_neighbor = distance[target] == 1
    is_neighbor[source] = False
    nearest_neighbor = distance[is_neighbor].min(axis=0, initial=UNREACHABLE)
    is_dependent: Array = nearest_neighbor >= distance[target]
    is_dependent[target] = False
    return is_dependent
