"""Edge counts, and the link weights of equations 3 and 4 and of Tables 6 and 7."""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.embeddings.counts import SparseCounts, decode_keys, encode_keys
from optmatch_ml.embeddings.settings import SuppressionWeight, SynergyWeight
from optmatch_ml.graphs import HeroPairs

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Edges:
    """Directed edges with non-zero weights. An undirected graph lists both directions."""

    source: Array
    target: Array
    weight: Array


def encode_pairs(pairs: HeroPairs, sampling_rate: float) -> Array:
    """Return the keys of `pairs`, flagged where the weight is positive.

    A `sampling_rate` below 1 keeps that fraction of the distinct pairs. The hash is symmetric, so
    a kept pair has exact counts in both graphs and both directions.
    """
    keys = encode_keys(pairs.source, pairs.target, pairs.weight > 0)
    if sampling_rate >= 1:
        return keys
    hashes = ((pairs.source + 1) * (pairs.target + 1)).astype(np.uint64) * HASH_MULTIPLIER
    return keys.compress(hashes < np.uint64(sampling_rate * 2.0**64))


def compute_synergy_edges(
    teammates: SparseCounts, defeats: SparseCounts, definition: SynergyWeight
) -> Edges:
    """Return the signed undirected graph, with one of the link weights of Table 6."""
    pair_keys = teammates.keys & ~1
    pair_keys = pair_keys[np.diff(pair_keys, prepend=-1) != 0]
    source, target, _ = decode_keys(pair_keys)
    win_count, loss_count = teammates.get_counts(pair_keys | 1), teammates.get_counts(pair_keys)
    is_distinct = source != target
    weight = win_count - loss_count
    if definition == "teammate-rate-difference":
        weight /= win_count + loss_count
    elif definition == "rate-difference":
        opposed_count = _get_defeat_counts(defeats, source, target)
        opposed_count += is_distinct * _get_defeat_counts(defeats, target, source)
        weight /= win_count + loss_count + opposed_count
    return _add_reverse_edges(source, target, weight, weight * is_distinct)


def compute_suppression_edges(defeats: SparseCounts, definition: SuppressionWeight) -> Edges:
    """Return the directed graph from winner to loser, with one of the link weights of Table 7."""
    source, target, _ = decode_keys(defeats.keys)
    count = defeats.counts.astype(np.float64)
    if definition == "count":
        return Edges(source, target, count)
    reverse_count = _get_defeat_counts(defeats, target, source)
    if definition == "rate":
        return Edges(source, target, count / (count + reverse_count))
    lead = np.maximum(count - reverse_count, 0)
    return _add_reverse_edges(source, target, lead, -lead)


def _get_defeat_counts(defeats: SparseCounts, winner: Array, loser: Array) -> Array:
    return defeats.get_counts(encode_keys(winner, loser, 1))


def _add_reverse_edges(source: Array, target: Array, weight: Array, reverse_weight: Array) -> Edges:
    weight = np.append(weight, reverse_weight)
    is_edge = weight != 0
    source, target = np.append(source, target), np.append(target, source)
    return Edges(source[is_edge], target[is_edge], weight[is_edge])
