"""Positions in a game's history, given its index of `match_id, start_time, content_hash`."""

from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from optmatch_warehouse.schemas import StrictModel

WINDOW_FRACTION = 0.1
SMALL_LOG_WINDOW_FRACTION = 0.2
SMALL_LOG_WINDOW_SIZE = 200
MAX_WINDOW_SIZE = 1_000
"""The parameters are not fitted on the window, so a larger one costs accuracy."""


def convert_to_utc(index: pl.DataFrame) -> pl.Series:
    """Return the start times in UTC, where every time is unambiguous and survives JSON."""
    return index["start_time"].dt.convert_time_zone("UTC")


class HistoryMark(StrictModel):
    """Identifies the first `match_count` matches of a history, and so any later change to them."""

    match_count: int
    last_start_time: datetime  # in UTC
    digest: int

    @classmethod
    def create(cls, index: pl.DataFrame) -> Self:
        """Return the mark of all of the non-empty `index`."""
        return cls(
            match_count=len(index),
            last_start_time=convert_to_utc(index)[-1],
            digest=int(index["content_hash"].to_numpy().sum()),  # wraps around at 64 bits
        )

    def is_prefix_of(self, index: pl.DataFrame) -> bool:
        """Return whether `index` starts with exactly the marked matches."""
        prefix = index.head(self.match_count)
        return len(prefix) == self.match_count and self.create(prefix).digest == self.digest


def find_split(start_time: pl.Series, tail_count: int) -> int:
    """Return an index that leaves about `tail_count` of the sorted times after it.

    It moves to the nearer end of a run of equal times, unless that more than doubles or halves
    either part, as in a log with only one or two distinct dates.
    """
    times, target = start_time.to_physical().to_numpy(), len(start_time) - tail_count
    boundaries = [int(np.searchsorted(times, times[target], side)) for side in ("left", "right")]
    acceptable = [
        index
        for index in boundaries
        if index >= target / 2 and tail_count / 2 <= len(times) - index <= 2 * tail_count
    ]
    return min(acceptable, key=lambda index: abs(index - target), default=target)


def count_training_matches(start_time: pl.Series) -> int:
    """Return how many matches fit the parameters; the later ones evaluate them."""
    match_count = len(start_time)
    small_log_size = min(SMALL_LOG_WINDOW_FRACTION * match_count, SMALL_LOG_WINDOW_SIZE)
    size = min(max(WINDOW_FRACTION * match_count, small_log_size), MAX_WINDOW_SIZE)
    return find_split(start_time, max(1, round(size)))
