"""Replays a history under the holdout and walk-forward protocols, for every model."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from optmatch_ml.encoding import EncodedLog
from optmatch_ml.evaluation.history import count_training_matches, find_split
from optmatch_ml.evaluation.metrics import (
    bootstrap_calibration_error,
    bootstrap_mean,
    compute_match_losses,
)
from optmatch_ml.evaluation.predictions import predict_holdout, predict_walk_forward
from optmatch_ml.matches import MISSING, Matches
from optmatch_ml.model_set import fit_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_warehouse.schemas import ProgressCallback

NEW_PLAYER_MATCH_COUNT = 5
"""A player is new until the models have learned this many of their matches."""


def run_backtest(
    appearances: pl.DataFrame,
    stints: pl.DataFrame | None,
    settings: ModelSettings,
    names: Iterable[str],
    test_fraction: float,
    report_progress: ProgressCallback | None = None,
) -> pl.DataFrame:
    """Return predictions for the last `test_fraction` of the matches.

    The models are prepared on the earlier ones exactly as a first iteration would prepare them.
    The frame has the further columns `protocol` and `has_new_player`.
    """
    index = appearances.select("start_time", "match_id").unique().sort("start_time", "match_id")
    split = find_split(index["start_time"], max(1, round(test_fraction * len(index))))
    training_count = count_training_matches(index["start_time"][:split])

    def select_matches(start: int, stop: int) -> pl.DataFrame:
        return appearances.join(index[start:stop], on="match_id", how="semi")

    models = fit_model_set(select_matches(0, training_count), settings, names, stints)

    def encode_matches(start: int, stop: int) -> EncodedLog:
        selected = select_matches(start, stop)
        models.vocabulary.extend(selected)
        return models.vocabulary.encode_log(selected, stints)

    models.update_state(encode_matches(training_count, split).matches)
    holdout = predict_holdout(
        models, models.vocabulary.encode_log(select_matches(split, len(index)))
    )
    walk_forward = predict_walk_forward(models, encode_matches(split, len(index)), report_progress)

    history = models.vocabulary.encode_log(appearances).matches
    period_start = history.period_start[split:]
    protocols = [
        ("holdout", holdout, np.full(len(period_start), split)),
        ("walk-forward", walk_forward, np.maximum(period_start, split)),
    ]
    return pl.concat(
        predictions.with_columns(
            protocol=pl.lit(protocol),
            has_new_player=np.tile(_flag_new_players(history, cutoff), len(models.model_names)),
        )
        for protocol, predictions, cutoff in protocols
    )


def summarize_backtest(predictions: pl.DataFrame, reference: str) -> pl.DataFrame:
    """Return one row per protocol, subset, model and metric, with 95% intervals.

    `difference` is the model's value less that of the `reference` model, paired by match.
    """
    rows = []
    for (protocol,), frame in predictions.group_by("protocol", maintain_order=True):
        for subset, selected in (("all", frame), ("new players", frame.filter("has_new_player"))):
            baseline = selected.filter(model=reference)
            baseline_losses = compute_match_losses(baseline)
            period = baseline["period_start"].to_numpy()
            for (name,), own in selected.group_by("model", maintain_order=True):
                intervals = {
                    metric: (
                        bootstrap_mean(losses, period),
                        bootstrap_mean(losses - baseline_losses[metric], period),
                    )
                    for metric, losses in compute_match_losses(own).items()
                }
                intervals["calibration_error"] = (
                    bootstrap_calibration_error(own),
                    bootstrap_calibration_error(own, baseline),
                )
                rows += [
                    (protocol, subset, name, metric, len(own), *value, *difference)
                    for metric, (value, difference) in intervals.items()
                    if not np.isnan(value.estimate)
                ]
    columns = ["protocol", "subset", "model", "metric", "match_count", "value", "lower", "upper"]
    columns += ["difference", "difference_lower", "difference_upper"]
    return pl.DataFrame(rows, schema=columns, orient="row")


def _flag_new_players(history: Matches, cutoff: np.ndarray) -> np.ndarray:
    """Return whether each of the last `len(cutoff)` matches had a new player at its cutoff."""
    row_match = history.row_team // 2
    # The index of the match at which each player stops being new.
    established = (
        pl.DataFrame({"player": history.player, "match": row_match})
        .select(
            pl.col("match")
            .get(NEW_PLAYER_MATCH_COUNT - 1, null_on_oob=True)
            .over("player")
            .fill_null(len(history))
        )
        .to_series()
        .to_numpy()
    )
    first = len(history) - len(cutoff)
    is_new = (row_match >= first) & (history.player != MISSING)
    is_new &= established >= cutoff[np.maximum(row_match - first, 0)]
    return np.bincount(row_match[is_new] - first, minlength=len(cutoff)) > 0
