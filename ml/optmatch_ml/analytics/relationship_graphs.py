"""The strongest edges of the synergy and suppression graphs, and their communities."""

from collections import Counter
from dataclasses import dataclass

import networkx as nx
import numpy as np
import polars as pl

from optmatch_ml.analytics.side_counts import SideCounts, sum_products
from optmatch_ml.arrays import Array
from optmatch_ml.matches import Matches

MAX_VERTEX_COUNT = 180
MAX_COMMUNITY_DEGREE = 4
MAX_NEGATIVE_DEGREE = 1
MAX_SUPPRESSION_DEGREE = 3
MAX_SUPPRESSION_EDGE_COUNT = 80


@dataclass(frozen=True)
class RelationshipGraphs:
    """The edge frames have `source, target, weight`."""

    vertices: pl.DataFrame  # hero, match_count, is_isolated, community (from 1, largest first)
    synergy: pl.DataFrame  # equation 3: wins less losses as team-mates
    suppression: pl.DataFrame  # equation 4, less the weight of the opposite edge


def summarize_graphs(matches: Matches, hero_ids: pl.Series) -> RelationshipGraphs:
    """Return both graphs of the most frequent heroes, with a bounded degree."""
    sides = SideCounts.build(matches, MAX_VERTEX_COUNT)
    first, second, sign = sides.first, sides.second, 2 * matches.result - 1
    synergy = np.triu(sum_products(first, sign, first) - sum_products(second, sign, second), 1)
    suppression = sum_products(first, sign, second)
    positive = _select_edges(synergy, MAX_COMMUNITY_DEGREE)
    # Heroes who lose with everyone, such as a weak team's players, are grouped by those losses.
    is_losing = ~np.isin(np.arange(len(synergy)), [edge[:2] for edge in positive])
    losing = _select_edges(-synergy * np.outer(is_losing, is_losing), MAX_COMMUNITY_DEGREE)
    negative = dict.fromkeys(losing + _select_edges(-synergy, MAX_NEGATIVE_DEGREE))
    defeats = _select_edges(suppression - suppression.T, MAX_SUPPRESSION_DEGREE)

    graph: nx.Graph[int] = nx.Graph()
    graph.add_weighted_edges_from(positive + losing)
    communities = nx.community.louvain_communities(graph, seed=0) if graph else []
    community = np.full(len(sides.codes), len(communities) + 1)  # the last holds isolated vertices
    for number, members in enumerate(sorted(communities, key=len, reverse=True), 1):
        community[list(members)] = number

    ids = hero_ids.gather(sides.codes)
    vertices = pl.DataFrame(
        {
            "hero": ids,
            "match_count": (first + second).sum(axis=0).astype(np.int64),
            "community": community,
            "is_isolated": community > len(communities),
        }
    )
    return RelationshipGraphs(
        vertices.sort("community", maintain_order=True),
        _tabulate_edges([(a, b, -weight) for a, b, weight in negative] + positive, ids),
        _tabulate_edges(defeats[:MAX_SUPPRESSION_EDGE_COUNT], ids),
    )


def _select_edges(weights: Array, max_degree: int) -> list[tuple[int, int, int]]:
    """Take positive edges by descending weight. Without `max_degree`, a few hubs would take all."""
    sources, targets = np.nonzero(weights > 0)
    order = np.argsort(-weights[sources, targets], kind="stable")
    edges, degrees = [], Counter[int]()
    for source, target in zip(sources[order].tolist(), targets[order].tolist(), strict=True):
        if max(degrees[source], degrees[target]) < max_degree:
            edges.append((source, target, int(weights[source, target])))
            degrees.update((source, target))
    return edges


def _tabulate_edges(edges: list[tuple[int, int, int]], ids: pl.Series) -> pl.DataFrame:
    source, target, weight = np.array(edges, np.int64).reshape(-1, 3).T
    return pl.DataFrame(
        {"source": ids.gather(source), "target": ids.gather(target), "weight": weight}
    )
