"""Reads ranges of a game's history, and the predictions that were made for it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl

from optmatch_assets.game import Game
from optmatch_ml.encoding import EncodedLog, Vocabulary, concatenate_logs
from optmatch_ml.evaluation.history import convert_to_utc
from optmatch_ml.evaluation.predictions import PREDICTION_SCHEMA
from optmatch_warehouse.schemas import MATCH_TABLES
from optmatch_warehouse.selection import Selection

CHUNK_MATCH_COUNT = 500_000
"""Bounds the rows that are in memory as text at one time."""


def read_rows(
    game: Game,
    table: str,
    index: pl.DataFrame,
    columns: Sequence[str] | None = None,
    *,
    sort: bool = True,
) -> pl.DataFrame:
    """Return the appearances or stints of a non-empty, contiguous part of the match index."""
    first_time, last_time = index["start_time"].dt.epoch().gather([0, -1])
    time = pl.col("start_time").dt.epoch()
    # Only a match at the first or last time can be inside the time range but outside `index`.
    is_boundary = time.is_in([first_time, last_time])
    is_listed = pl.col("match_id").is_in(index.filter(is_boundary)["match_id"].implode())
    rows = game.warehouse.read_table(
        table,
        Selection(last=index["start_time"][-1].date()),
        start_after=_compute_start_bound(index),
        columns=columns,
        sort=sort,
    )
    return rows.filter(time <= last_time, ~is_boundary | is_listed)


def encode_matches(game: Game, index: pl.DataFrame, vocabulary: Vocabulary) -> EncodedLog:
    """Encode part of the match index, adding its new ids to `vocabulary`."""
    logs = []
    for chunk in index.iter_slices(CHUNK_MATCH_COUNT):
        appearances, stints = (read_rows(game, table, chunk, sort=False) for table in MATCH_TABLES)
        vocabulary.extend(appearances)
        logs.append(vocabulary.encode_log(appearances, stints))
    return concatenate_logs(logs)


def read_predictions(game: Game, index: pl.DataFrame, last_iteration: int) -> pl.DataFrame:
    """Return the latest stored prediction of each model for the matches in `index`.

    Those of a failed iteration, and those for a match that changed afterwards, are left out.
    """
    start_after = _compute_start_bound(index) if len(index) else None
    predictions = game.warehouse.read_table("predictions", start_after=start_after)
    if predictions.is_empty():
        stored_columns = {"content_hash": pl.Int64(), "iteration": pl.Int64()}
        return pl.DataFrame(schema=dict(PREDICTION_SCHEMA) | stored_columns).cast(
            {"start_time": index.schema["start_time"]}
        )
    return (
        predictions.filter(pl.col("iteration") <= last_iteration)
        .filter(pl.col("iteration") == pl.col("iteration").max().over("match_id"))
        .join(index, on=["match_id", "content_hash"], how="semi")
        .sort("start_time", "match_id", "model")
    )


def _compute_start_bound(index: pl.DataFrame) -> datetime:
    first_time: datetime = convert_to_utc(index.head(1)).item()
    return first_time - timedelta(microseconds=1)
