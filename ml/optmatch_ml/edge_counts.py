"""Edge counts per day as frames, so that the graph of any window is a sum."""

import polars as pl

from optmatch_ml.arrays import split_by_cost
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.graphs import list_suppression_pairs, list_synergy_pairs
from optmatch_ml.matches import Layout
from optmatch_warehouse.schemas import EDGE_SCHEMA

PAIRS_PER_CHUNK = 1_000_000  # bounds the memory


def count_daily_edges(appearances: pl.DataFrame, is_directed: bool) -> pl.DataFrame:
    """Count the suppression edges of the `hero` column if `is_directed`, else the synergy edges.

    A synergy edge's `source` sorts before its `target`.
    """
    if appearances.is_empty():
        return EDGE_SCHEMA.to_frame()
    vocabulary = Vocabulary(Layout(has_players=False, has_heroes=True, has_scores=False))
    # Codes in text order make the orientation of a synergy edge the same in every call.
    heroes = vocabulary.ids["hero"] = appearances["hero"].drop_nulls().unique().sort()
    log = vocabulary.encode_log(appearances)
    dates = log.index["start_time"].dt.date()
    list_pairs = list_suppression_pairs if is_directed else list_synergy_pairs

    parts = []
    for chunk in split_by_cost(log.matches.match_size**2 // 4, PAIRS_PER_CHUNK):
        pairs = list_pairs(log.matches.select(chunk))
        frame = pl.DataFrame(
            {"source": pairs.source, "target": pairs.target, "weight": pairs.weight}
        )
        frame = frame.with_columns(
            date=dates.gather(pairs.match_index + chunk.start), match_count=pl.lit(1, pl.Int64)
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
