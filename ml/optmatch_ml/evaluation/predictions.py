"""Predictions for finished matches, each made before the model learned that match.

A prediction frame has one row per match and model, from the viewpoint of `first_side`.
"""

from collections.abc import Iterable
from dataclasses import fields

import numpy as np
import polars as pl

from optmatch_ml.encoding import EncodedLog
from optmatch_ml.model_set import ModelSet
from optmatch_ml.outcomes import Outcomes
from optmatch_warehouse.schemas import ProgressCallback

HOLDOUT_BATCH_SIZE = 10_000
PREDICTION_SCHEMA = pl.Schema(
    {
        "match_id": pl.String(),
        "start_time": pl.Datetime("us", "UTC"),
        "first_side": pl.String(),
        "second_side": pl.String(),
        "period_start": pl.Int64(),  # Unix microseconds; identifies the period
        "result": pl.Float64(),  # 1, 0.5 or 0
        "margin": pl.Float64(),
        "model": pl.String(),
        "logit": pl.Float64(),
        "draw_probability": pl.Float64(),
        "expected_margin": pl.Float64(),
    }
)


def predict_walk_forward(
    models: ModelSet, log: EncodedLog, report_progress: ProgressCallback | None = None
) -> pl.DataFrame:
    """Predict each period of `log` with every model, and then update `models` with it."""
    parts, period_count = [], len(log.matches.period_offsets) - 1
    for outcomes in models.iterate_predictions(log.matches):
        parts.append(outcomes)
        if report_progress:
            report_progress(len(parts), period_count)
    return _build_predictions(log, models.model_names, parts)


def predict_holdout(models: ModelSet, log: EncodedLog) -> pl.DataFrame:
    """Predict all of `log` with every model from its present state."""
    parts = [
        models.predict_outcomes(
            log.matches.select(slice(start, start + HOLDOUT_BATCH_SIZE)), models.model_names
        )
        for start in range(0, len(log.matches), HOLDOUT_BATCH_SIZE)
    ]
    return _build_predictions(log, models.model_names, parts)


def list_side_predictions(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return a prediction frame with one row per side, which is the form that users export."""
    sides = [
        predictions.with_row_index().select(
            "index",
            "match_id",
            side=side,
            model="model",
            win_probability=(1 - pl.col("draw_probability"))
            / (1 + (-sign * pl.col("logit")).exp()),
            won=pl.col("result") == (1 + sign) / 2,
            expected_margin=sign * pl.col("expected_margin"),
            draw_probability="draw_probability",
            start_time="start_time",
            iteration="iteration",
        )
        for side, sign in (("first_side", 1), ("second_side", -1))
    ]
    return pl.concat(sides).sort("index", maintain_order=True).drop("index")


def _build_predictions(
    log: EncodedLog, names: Iterable[str], parts: list[dict[str, Outcomes]]
) -> pl.DataFrame:
    matches = log.matches
    index = log.index.with_columns(
        period_start=log.index["start_time"].dt.epoch("us").gather(matches.period_start),
        result=matches.result,
        margin=matches.margin,
    )
    frames = []
    for name in names:
        outcomes = Outcomes(
            *(
                np.concatenate([getattr(part[name], field.name) for part in parts], dtype=float)
                for field in fields(Outcomes)
            )
        )
        frames.append(
            index.with_columns(
                model=pl.lit(name),
                logit=outcomes.logit,
                draw_probability=outcomes.draw_probability,
                expected_margin=outcomes.margin,
            )
        )
    return pl.concat(frames).with_columns(pl.col("margin", "expected_margin").fill_nan(None))
