"""Sparse counts of (source, target, flag) triples, in two arrays that a state can hold."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from optmatch_ml.arrays import Array, Arrays, expand_ranges, split_by_cost
from optmatch_ml.matches import Matches

MAX_CHUNK_COST = 1_000_000


def encode_keys(source: Array, target: Array | int, flag: Array | int = 0) -> Array:
    """Return int64 keys that sort by source, then target, then flag."""
    keys: Array = source.astype(np.int64) << 32 | np.int64(2) * target | flag
    return keys


def decode_keys(keys: Array) -> tuple[Array, Array, Array]:
    """Return the source, target and flag of each key."""
    return keys >> 32, (keys & 0xFFFFFFFF) >> 1, keys & 1


@dataclass(frozen=True)
class SparseCounts:
    """An immutable counter. `keys` is sorted and distinct."""

    keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    counts: Array = field(default_factory=lambda: np.zeros(0, np.int32))

    @classmethod
    def from_state(cls, state: Arrays, name: str) -> Self:
        """Return the counter that `to_state` stored under `name`."""
        return cls(state[f"{name}_keys"], state[f"{name}_counts"])

    def to_state(self, name: str) -> Arrays:
        """Return the entries of a state that hold this counter."""
        return {f"{name}_keys": self.keys, f"{name}_counts": self.counts}

    def add_keys(self, keys: Array) -> SparseCounts:
        """Return a counter with one more count for each occurrence in `keys`."""
        keys, counts = np.unique(keys, return_counts=True)
        index, is_known = self._locate_keys(keys)
        totals = self.counts.copy()
        totals[index[is_known]] += counts[is_known]
        if is_known.all():
            return SparseCounts(self.keys, totals)
        is_new = ~is_known
        return SparseCounts(
            np.insert(self.keys, index[is_new], keys[is_new]),
            np.insert(totals, index[is_new], counts[is_new]),
        )

    def get_counts(self, keys: Array) -> Array:
        """Return the count of each key; 0 for an absent one."""
        index, is_known = self._locate_keys(keys)
        counts = np.zeros(len(keys))
        counts[is_known] = self.counts[index[is_known]]
        return counts

    def locate_sources(self, sources: Array) -> tuple[Array, Array]:
        """Return the entries of all `sources`: the index in `sources`, and the index in `keys`."""
        starts = np.searchsorted(self.keys, encode_keys(sources, 0))
        lengths = np.searchsorted(self.keys, encode_keys(sources + 1, 0)) - starts
        return np.repeat(np.arange(len(sources)), lengths), expand_ranges(starts, lengths)

    def _locate_keys(self, keys: Array) -> tuple[Array, Array]:
        index = np.searchsorted(self.keys, keys)
        is_known = index < len(self.keys)
        is_known[is_known] = self.keys[index[is_known]] == keys[is_known]
        return index, is_known


def iterate_chunks(matches: Matches, cost: Array) -> Iterator[Matches]:
    """Return consecutive slices of `matches`, each with a total `cost` near `MAX_CHUNK_COST`."""
    return map(matches.select, split_by_cost(cost, MAX_CHUNK_COST))
