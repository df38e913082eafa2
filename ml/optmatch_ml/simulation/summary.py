"""Means and confidence intervals of a simulated experiment, and their plots."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from optmatch_ml.evaluation.metrics import bootstrap_mean
from optmatch_ml.simulation.experiment import ExperimentResult

METRIC_LABELS = {
    "score_gap": "Score gap",
    "win_probability_gap": "True win-probability gap",
    "skill_spread": "True skill spread",
    "wait_seconds": "Wait (s)",
}
COLOR = "#2a6fb0"


def summarize_arms(result: ExperimentResult) -> pl.DataFrame:
    """Return `arm`, `metric`, `estimate`, `lower` and `upper`, by resampling whole rounds."""
    return pl.DataFrame(
        {"arm": arm, "metric": metric}
        | bootstrap_mean(matches[metric].to_numpy(), matches["round"].to_numpy())._asdict()
        for (arm,), matches in result.matches.group_by("arm", maintain_order=True)
        for metric in METRIC_LABELS
    )


def summarize_log_losses(result: ExperimentResult) -> pl.DataFrame:
    """Return each model's holdout `log_loss`, and its paired change from the initial model's."""
    initial = result.log_losses.filter(day=0)["log_loss"].to_numpy()
    groups = result.log_losses.group_by("training_log", "day", maintain_order=True)
    return pl.DataFrame(
        {"training_log": training_log, "day": day, "log_loss": rows["log_loss"].mean()}
        | bootstrap_mean(rows["log_loss"].to_numpy() - initial, np.arange(len(rows)))._asdict()
        for (training_log, day), rows in groups
    )


def plot_results(results: dict[str, ExperimentResult], path: Path) -> None:
    """Write one row of panels per game, in the image format of the suffix of `path`."""
    figure = Figure(figsize=(17, 0.6 + 2.8 * len(results)), layout="constrained")
    figure.suptitle("Simulated data: means with 95% confidence intervals; lower is better")
    grid = figure.subplots(len(results), len(METRIC_LABELS) + 1, squeeze=False)
    for panels, (game_name, result) in zip(grid, results.items(), strict=True):
        arms = summarize_arms(result)
        for index, (metric, title) in enumerate(METRIC_LABELS.items()):
            rows = arms.filter(metric=metric)
            _plot_intervals(panels[index], rows, rows["arm"].to_list(), title)
            panels[index].tick_params(labelleft=index == 0)
        panels[0].set_ylabel(f"{game_name} game", fontweight="bold")
        losses = summarize_log_losses(result).filter(pl.col("day") > 0)
        labels = [f"{log}, day {day}" for log, day in losses.select("training_log", "day").rows()]
        _plot_intervals(panels[-1], losses, labels, "Change in holdout log loss")
    figure.savefig(path, dpi=110)


def _plot_intervals(axes: Axes, rows: pl.DataFrame, labels: list[str], title: str) -> None:
    axes.barh(labels, rows["estimate"], height=0.6, color=COLOR)
    axes.hlines(labels, rows["lower"], rows["upper"], color="black")
    axes.invert_yaxis()
    axes.set_title(title, fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
