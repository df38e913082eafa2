"""Edge counts per day as frames, so that the graph of any window is a sum."""

from itertools import pairwise

import numpy as np
import polars as pl

from optmatch_ml.encoding import Vocabulary
from optmatch_ml.graphs import list_suppression_pairs, list_synergy_pairs
from optmatch_ml.matches import Layout

PAIRS_PER_CHUNK = 2_000_000
DAILY_EDGE_SCHEMA = pl.Schema(
    {
        "date": pl.Date(),
        "source": pl.String(),
        "target": pl.String(),
        "weight": pl.Int64(),
        "match_count": pl.Int64(),
    }
)


def count_daily_edges(appearances: pl.DataFrame, is_directed: bool) -> pl.DataFrame:
    """Count the suppression edges of the `hero` column if `is_directed`, else the synergy edges.

    A synergy edge's `source` sorts before its `target`.
    """
    if appearances.is_empty():
        return DAILY_EDGE_SCHEMA.to_frame()
    vocabulary = Vocabulary(Layout(has_players=False, has_heroes=True, has_scores=False))
    # Codes in text order make the orientation of a synergy edge the same in every call.
    heroes = vocabulary.ids["hero"] = appearances["hero"].drop_nulls().unique().sort()
    log = vocabulary.encode_log(appearances)
    dates = log.index["start_time"].dt.date()
    list_pairs = list_suppression_pairs if is_directed else list_synergy_pairs

    chunk = np.cumsum(log.matches.team_size**2)[1::2] // PAIRS_PER_CHUNK  # bounds the memory
    parts = []
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(chunk)) + 1, len(chunk)]):
        pairs = list_pairs(log.matches.select(slice(start, stop)))
        frame = pl.DataFrame(
            {"source": pairs.source, "target": pairs.target, "weight": pairs.weight}
        )
        frame = frame.with_columns(
            date=dates.gather(pairs.match_index + start), match_count=pl.lit(1, pl.Int64)
        )
        parts.append(_sum_counts(frame, "date", "source", "target"))
    counts = _sum_counts(pl.concat(parts), "date", "source", "target")
    return counts.with_columns(
        source=heroes.gather(counts["source"]), target=heroes.gather(counts["target"])
    )


def sum_edges(daily_edges: pl.DataFrame) -> pl.DataFrame:
    """Return `source, target, weight, match_count`, summed over the days and sorted."""
    return _sum_counts(daily_edges, "source", "target").sort("source", "target")


def _sum_counts(edges: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return edges.group_by(keys).agg(pl.col("weight", "match_count").sum())
