"""The change in validation log loss when one part of the skill filter is removed.

Usage: python -m benchmarks.ablation LOG.parquet...

The filter is fitted on the first 60% of the matches and scored on the next 20%, so the last 20% is
never read. Except in the row `tuning`, each variant keeps the full model's hyperparameters.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from optmatch_ml.evaluation.metrics import compute_metrics
from optmatch_ml.evaluation.predictions import predict_holdout, predict_walk_forward
from optmatch_ml.model_set import ModelSet, fit_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_ml.skill.hyperparameters import decode_values
from optmatch_ml.skill.settings import SkillSettings

MODEL_NAME = "skill-filter"
ZEROED_HYPERPARAMETERS = {
    "history covariates": ["history_variance"],
    "pick covariates": ["picks_variance"],
    "priors from peers": [
        "teammate_weight",
        "opponent_weight",
        "shared_variance",
        "team_attraction",
        "opponent_attraction",
    ],
    "drift and form": ["daily_drift", "match_drift", "novice_drift", "form_effect_variance"],
}


def fit_models(log: pl.DataFrame, settings: SkillSettings) -> ModelSet:
    """Fit the skill filter alone."""
    return fit_model_set(log, ModelSettings(skill=settings), [MODEL_NAME])


def score_models(models: ModelSet, log: pl.DataFrame) -> tuple[float, float]:
    """Return the holdout and the walk-forward log loss on `log`."""
    holdout = predict_holdout(models, models.vocabulary.encode_log(log))
    models.vocabulary.extend(log)
    walk_forward = predict_walk_forward(models, models.vocabulary.encode_log(log))
    return compute_metrics(holdout)["log_loss"], compute_metrics(walk_forward)["log_loss"]


def iterate_variants(models: ModelSet) -> Iterator[tuple[str, SkillSettings, list[str]]]:
    """Yield the name, the settings and the dropped columns of each variant that applies."""
    parameters, layout = models.components[MODEL_NAME].parameters, models.vocabulary.layout
    values = decode_values(parameters)
    tuned = SkillSettings(
        tuning_iterations=0,
        fixed_hyperparameters=values,
        max_covariance_players=int(parameters["slot_count"][0]),
    )
    yield "tuning", SkillSettings(tuning_iterations=0), []
    yield "stacker", tuned.model_copy(update={"use_stacker": False}), []
    if tuned.max_covariance_players:
        yield "full covariance", tuned.model_copy(update={"max_covariance_players": 0}), []
    for name, zeroed in ZEROED_HYPERPARAMETERS.items():
        if zeroed[0] in values:
            fixed = values | dict.fromkeys(zeroed, 0.0)
            yield name, tuned.model_copy(update={"fixed_hyperparameters": fixed}), []
    if layout.has_scores:
        yield "scores", tuned, ["score"]
    if layout.statistic_names:
        yield "statistics", tuned, list(layout.statistic_names)


def print_ablation(path: Path) -> None:
    """Print the full model's losses, then each variant's increase times 10,000."""
    log = pl.read_parquet(path).with_columns(pl.col("start_time").dt.replace_time_zone("UTC"))
    index = log.select("start_time", "match_id").unique().sort("start_time", "match_id")
    first, last = int(0.6 * len(index)), int(0.8 * len(index))
    training, validation = (
        log.join(part, on="match_id", how="semi") for part in (index[:first], index[first:last])
    )
    models = fit_models(training, SkillSettings())
    holdout, walk_forward = score_models(models, validation)
    print(f"{path.stem}: holdout {holdout:.4f}, walk-forward {walk_forward:.4f}", flush=True)
    for name, settings, dropped in iterate_variants(models):
        losses = score_models(fit_models(training.drop(dropped), settings), validation)
        increases = f"{1e4 * (losses[0] - holdout):.0f} / {1e4 * (losses[1] - walk_forward):.0f}"
        print(f"  without {name}: {increases}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    for path in parser.parse_args().logs:
        print_ablation(path)


if __name__ == "__main__":
    main()
