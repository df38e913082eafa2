"""The promotion gate: paired tests on predictions that were made before their matches."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.evaluation.metrics import Interval, compare_log_losses, compute_metrics

MIN_IMPROVEMENT = 0.001
"""In log loss. Tests repeat every night, so significance alone would eventually pass by chance."""
MAX_SANE_LOG_LOSS = 1.2
MIN_SANITY_MATCH_COUNT = 50


@dataclass(frozen=True)
class GateDecision:
    """Whether a challenger passed, and a sentence that says why."""

    is_promoted: bool
    reason: str


def select_window(predictions: pl.DataFrame, new_match_count: int, min_size: int) -> pl.DataFrame:
    """Return the predictions of the new matches, and of earlier ones up to `min_size` in all."""
    latest = (
        predictions.select("start_time", "match_id")
        .unique()
        .top_k(max(new_match_count, min_size), by=["start_time", "match_id"])
    )
    return predictions.join(latest, on="match_id", how="semi", maintain_order="left")


def find_sanity_failure(predictions: pl.DataFrame) -> str | None:
    """Return what is wrong with one model's predictions for the latest matches, if anything."""
    if not np.isfinite(predictions.select("logit", "draw_probability").to_numpy()).all():
        return "its predictions are not all finite"
    log_loss = compute_metrics(predictions).get("log_loss", 0.0)
    if len(predictions) >= MIN_SANITY_MATCH_COUNT and log_loss > MAX_SANE_LOG_LOSS:
        return f"its log loss on the latest matches is {log_loss:.2f}, above {MAX_SANE_LOG_LOSS}"
    return None


def evaluate_refit(refit: pl.DataFrame, incumbent: pl.DataFrame, name: str) -> GateDecision:
    """Promote the refit of the model `name` unless it is significantly worse."""
    difference = compare_log_losses(refit.filter(model=name), incumbent.filter(model=name))
    if np.isnan(difference.estimate):
        return GateDecision(
            True, f"The refit of {name} was promoted: it has no predecessor to pair with."
        )
    if difference.lower > MIN_IMPROVEMENT:
        outcome = f"was rejected: it is significantly worse ({_describe_difference(difference)})"
        return GateDecision(False, f"The refit of {name} {outcome}.")
    outcome = f"was promoted: it is not significantly worse ({_describe_difference(difference)})"
    return GateDecision(True, f"The refit of {name} {outcome}.")


def select_model_type(
    window: pl.DataFrame, champion_name: str, eligible_names: list[str], min_size: int
) -> tuple[str, str]:
    """Return the model type that should serve, and the reason."""
    champion = window.filter(model=champion_name)
    if len(champion) < min_size:
        shortfall = f"the window has {len(champion)} of the {min_size} matches that a change needs"
        return champion_name, f"The model type stays {champion_name}: {shortfall}."
    differences = {
        name: compare_log_losses(challenger, champion)
        for name in eligible_names
        if name != champion_name and len(challenger := window.filter(model=name)) >= min_size
    }
    better = [name for name, interval in differences.items() if interval.upper < -MIN_IMPROVEMENT]
    if not better:
        evidence = f"no other is significantly better over {len(champion)} matches"
        return champion_name, f"The model type stays {champion_name}: {evidence}."
    best = min(better, key=lambda name: differences[name].estimate)
    evidence = f"it is significantly better ({_describe_difference(differences[best])})"
    return best, f"{best} replaces {champion_name}: {evidence}."


def _describe_difference(difference: Interval) -> str:
    return (
        f"log loss difference {difference.estimate:+.4f}, "
        f"95% interval {difference.lower:+.4f} to {difference.upper:+.4f}"
    )
