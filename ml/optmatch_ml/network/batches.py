"""Padded batches of teams, gathered from per-row vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.network.layers import pool_players

MAX_SCALING_ROW_COUNT = 50_000
MAX_STANDARD_SCORE = 5.0
MAX_BATCH_PAIR_COUNT = 25_000  # matches times the squared team size; it keeps a batch in the cache


@dataclass(frozen=True)
class RowInputs:
    """What a model knows of each player of some matches, in the rows of `Matches`."""

    team_offsets: Array  # (2 * match + 1,)
    participation: Array  # (row,) positive
    vectors: dict[str, list[Array]]  # for each tower, (row, width) blocks to concatenate
    unscaled: Arrays = field(default_factory=dict)  # (row, ...) arrays that are only gathered

    def __len__(self) -> int:
        return len(self.team_offsets) // 2

    @property
    def total_width(self) -> int:
        """The width of all towers' vectors together."""
        return sum(block.shape[1] for blocks in self.vectors.values() for block in blocks)

    def fit_scaling(self) -> Arrays:
        """Return each tower's (2, width, 1) mean and inverse standard deviation."""
        row_count = len(self.participation)
        rows = np.linspace(0, row_count - 1, min(row_count, MAX_SCALING_ROW_COUNT)).astype(int)
        scaling = {}
        for name, blocks in self.vectors.items():
            sample = np.hstack([block[rows] for block in blocks], dtype=np.float64)
            deviation = sample.std(axis=0)
            # A column that is constant in training has untrained weights, so it is set to zero.
            inverse = (deviation > 1e-6) / np.maximum(deviation, 1e-6)
            scaling[name] = np.stack([sample.mean(axis=0), inverse])[..., None].astype(np.float32)
        return scaling

    def gather_batch(self, match_indices: Array, scaling: Arrays) -> Arrays:
        """Return each tower's standard scores (slot, width, team), and `share` (slot, team).

        The teams are every match's side 0, then every match's side 1. `share` is a player's part of
        the team's participation, and 0 in padding. `unscaled` arrays become (slot, team, ...).
        """
        teams = np.concatenate([2 * match_indices, 2 * match_indices + 1])
        starts, stops = self.team_offsets[teams], self.team_offsets[teams + 1]
        rows = starts + np.arange((stops - starts).max())[:, None]
        is_player = rows < stops
        rows = np.where(is_player, rows, starts)
        participation = self.participation[rows] * is_player
        batch = {"share": (participation / participation.sum(axis=0)).astype(np.float32)}
        for name, blocks in self.vectors.items():
            mean, inverse_deviation = scaling[name]
            scores = np.empty((len(rows), len(mean), len(teams)), np.float32)
            np.concatenate([block.take(rows, axis=0).mT for block in blocks], axis=1, out=scores)
            scores -= mean
            scores *= inverse_deviation
            batch[name] = scores.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE, out=scores)
        for name, values in self.unscaled.items():
            dtype = np.float32 if values.dtype.kind == "f" else np.int64
            batch[name] = values.take(rows, axis=0).astype(dtype)
        return batch

    def compute_team_means(self, scaling: Arrays) -> Array:
        """Return (side, match, total width) the mean standard scores of each team."""
        means = np.empty((2, len(self), self.total_width), np.float32)
        for indices in self.split_matches(np.arange(len(self))):
            batch = self.gather_batch(indices, scaling)
            teams = np.vstack([pool_players(batch[name], batch["share"]) for name in self.vectors])
            means[:, indices] = teams.T.reshape(2, len(indices), -1)
        return means

    def split_matches(self, match_indices: Array) -> Iterator[Array]:
        """Yield `match_indices` in batches of bounded size, grouped so that padding is small."""
        sizes = np.diff(self.team_offsets).reshape(-1, 2)[match_indices].max(axis=1)
        order = np.argsort(-sizes, kind="stable")
        start = 0
        while start < len(order):
            stop = start + max(MAX_BATCH_PAIR_COUNT // max(sizes[order[start]], 5) ** 2, 1)
            yield match_indices[order[start:stop]]
            start = stop
