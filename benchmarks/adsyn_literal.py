"""AdSyn as its paper writes it: the reference for the tests and for the benchmark.

Every step recomputes all distances, rebuilds the equations and solves them again. It shares only
the random draws and the acceptance rule with the product, so that both visit the same graphs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product
from math import comb

import networkx as nx
import numpy as np

from optmatch_ml.adsyn.annealing import is_accepted, sample_tolerance, sample_vertex_pair
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.arrays import Array


def compute_literal_synergy[Agent](
    first_team: Sequence[Agent],
    second_team: Sequence[Agent],
    capability: Mapping[Agent, float],
    compatibility: Callable[[Agent, Agent], float],
) -> float:
    """Return definition 4.7's value, from the pairwise synergies of definitions 4.5 and 4.6."""
    first_sum, second_sum = (
        sum(compatibility(a, b) * (capability[a] + capability[b]) for a, b in combinations(team, 2))
        for team in (first_team, second_team)
    )
    adversarial_sum = sum(
        compatibility(a, b) * (capability[a] - capability[b])
        for a, b in product(first_team, second_team)
    )
    return (first_sum - second_sum + adversarial_sum) / comb(len(first_team) + len(second_team), 2)


def learn_capabilities(graph: nx.Graph, lineups: Array, margin: Array) -> tuple[Array, float]:
    """Return the least-squares capabilities and the error, for (row, 2, team size) vertices."""
    distance = np.zeros((len(graph), len(graph)))
    for source, lengths in nx.all_pairs_shortest_path_length(graph):
        distance[source, list(lengths)] = list(lengths.values())
    rows, team_size = np.arange(len(lineups)), lineups.shape[2]
    design = np.zeros((len(lineups), len(graph)))
    for side, sign in enumerate((1, -1)):
        for a, b in combinations(lineups[:, side].T, 2):
            design[rows, a] += sign / distance[a, b]
            design[rows, b] += sign / distance[a, b]
    for a, b in product(lineups[:, 0].T, lineups[:, 1].T):
        design[rows, a] += 1 / distance[a, b]
        design[rows, b] -= 1 / distance[a, b]
    design /= comb(2 * team_size, 2)
    capability = np.linalg.lstsq(design, margin)[0]
    return capability, float(np.sqrt(np.mean((design @ capability - margin) ** 2)))


def run_literal_annealing(
    graph: nx.Graph,
    lineups: Array,
    margin: Array,
    settings: AdSynSettings,
    generator: np.random.Generator,
) -> Iterator[tuple[nx.Graph, Array, float]]:
    """Yield the graph, capabilities and error after each step of Algorithm 1."""
    capability, error = learn_capabilities(graph, lineups, margin)
    step = rejection_count = 0
    while rejection_count < settings.max_rejections and step < settings.max_steps:
        neighbor = _sample_neighbor(graph, generator)
        neighbor_capability, neighbor_error = learn_capabilities(neighbor, lineups, margin)
        tolerance = sample_tolerance(settings, step, len(margin), generator)
        if is_accepted(error, neighbor_error, tolerance):
            graph, capability, error = neighbor, neighbor_capability, neighbor_error
            rejection_count = 0
        else:
            rejection_count += 1
        step += 1
        yield graph, capability, error


def _sample_neighbor(graph: nx.Graph, generator: np.random.Generator) -> nx.Graph:
    while True:
        neighbor, edge = graph.copy(), sample_vertex_pair(len(graph), generator)
        if neighbor.has_edge(*edge):
            neighbor.remove_edge(*edge)
        else:
            neighbor.add_edge(*edge)
        if nx.is_connected(neighbor):
            return neighbor
