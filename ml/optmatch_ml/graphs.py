"""Synergy and suppression edges: equations 3 and 4 of the OptMatch paper."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array, expand_ranges
from optmatch_ml.matches import MISSING, Matches

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class HeroPairs:
    """One entry per pair of identified heroes per decisive match."""

    match_index: Array
    source: Array
    target: Array
    weight: Array


def list_synergy_pairs(matches: Matches) -> HeroPairs:
    """List team-mates, with `source <= target` and weight 1 if they won, else -1 (equation 3)."""
    rows = np.arange(len(matches.hero))
    lengths = matches.team_offsets[matches.row_team + 1] - rows - 1
    first = np.repeat(rows, lengths)
    heroes = matches.hero[first], matches.hero[expand_ranges(rows + 1, lengths)]
    weight = _compute_result_signs(matches)[first]
    return _select_pairs(matches, first, np.minimum(*heroes), np.maximum(*heroes), weight)


def list_suppression_pairs(matches: Matches) -> HeroPairs:
    """List each winning hero as source, against each losing hero as target (equation 4)."""
    rows = np.flatnonzero(_compute_result_signs(matches) > 0)
    opponent_team = matches.row_team[rows] ^ 1
    lengths = matches.team_size[opponent_team]
    first = np.repeat(rows, lengths)
    target = matches.hero[expand_ranges(matches.team_offsets[opponent_team], lengths)]
    return _select_pairs(matches, first, matches.hero[first], target, np.ones(len(first), np.int64))


def build_synergy_graph(edges: pl.DataFrame) -> nx.Graph[str]:
    """Return the signed undirected graph of a `source, target, weight` frame."""
    import networkx as nx

    graph: nx.Graph[str] = nx.Graph()
    graph.add_weighted_edges_from(edges.select("source", "target", "weight").iter_rows())
    return graph


def build_suppression_graph(edges: pl.DataFrame) -> nx.DiGraph[str]:
    """Return the directed graph of a `source, target, weight` frame, from winner to loser."""
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_weighted_edges_from(edges.select("source", "target", "weight").iter_rows())
    return graph


def _compute_result_signs(matches: Matches) -> Array:
    """Return (row,) 1 for a winner, -1 for a loser and 0 in a draw."""
    return matches.spread_to_rows((2 * matches.result - 1).astype(np.int64))


def _select_pairs(
    matches: Matches, rows: Array, source: Array, target: Array, weight: Array
) -> HeroPairs:
    is_edge = (source != MISSING) & (target != MISSING) & (weight != 0)
    match_index = matches.row_team[rows[is_edge]] // 2
    return HeroPairs(match_index, source[is_edge], target[is_edge], weight[is_edge])
