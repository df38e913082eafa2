"""Equation 12: a player's position in a hero space, from the heroes that they pick and win with."""

from collections.abc import Iterator

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.embeddings.counts import SparseCounts, decode_keys

MAX_CHUNK_CELL_COUNT = 250_000
MAX_MIXTURE_HERO_COUNT = 16


def gather_rows(table: Array, codes: Array) -> Array:
    """Return `table[codes]`, with zeros for a code that is `MISSING` or beyond the table."""
    if not len(table):
        return np.zeros((len(codes), *table.shape[1:]), table.dtype)
    rows = table.take(codes, axis=0, mode="clip")
    rows[(codes < 0) | (codes >= len(table))] = 0
    return rows


def iterate_pick_rates(picks: SparseCounts, players: Array, hero_count: int) -> Iterator[Array]:
    """Yield (player, 2, hero) pick rates, in all matches and in wins, for chunks of `players`.

    `picks` counts (player, hero, won). The rates over no matches are zero.
    """
    chunk_count = 1 + len(players) * hero_count // MAX_CHUNK_CELL_COUNT
    for chunk in np.array_split(players, chunk_count):
        owner, entry = picks.locate_sources(chunk)
        _, hero, won = decode_keys(picks.keys[entry])
        counts = np.zeros((len(chunk), 2, hero_count), np.float32)
        counts.reshape(-1)[(2 * owner + won) * hero_count + hero] = picks.counts[entry]
        counts[:, 0] += counts[:, 1]
        counts /= np.maximum(counts.sum(axis=2, keepdims=True), 1)
        yield counts


def pool_embeddings(picks: SparseCounts, players: Array, embeddings: Array) -> Array:
    """Return (player, 2, dimension): `embeddings` averaged by pick rate, and by win pick rate."""
    hero_count, dimension = embeddings.shape
    chunks = [
        rates.reshape(2 * len(rates), hero_count) @ embeddings
        for rates in iterate_pick_rates(picks, players, hero_count)
    ]
    return np.concatenate(chunks).reshape(len(players), 2, dimension)


def list_top_picks(picks: SparseCounts, players: Array, hero_count: int) -> tuple[Array, Array]:
    """Return each player's most picked heroes (player, k), and their rates (player, 2, k)."""
    heroes, top_rates = [], []
    for rates in iterate_pick_rates(picks, players, hero_count):
        top = np.argsort(-rates[:, 0], axis=1, kind="stable")[:, :MAX_MIXTURE_HERO_COUNT]
        heroes.append(top)
        rates = np.take_along_axis(rates, top[:, None], axis=2)
        top_rates.append(rates / np.maximum(rates.sum(axis=2, keepdims=True), 1e-9))
    return np.concatenate(heroes), np.concatenate(top_rates)
