"""The AdSyn paper's Table 2, and the same comparison on a whole league split by time."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from optmatch_ml.adsyn.settings import PAPER_OPTIONS, AdSynSettings
from optmatch_ml.adsyn.synergy import classify_margins
from optmatch_ml.arrays import Array
from optmatch_ml.baselines.rapm import RAPM_SETTINGS
from optmatch_ml.reproduction.adsyn_paper_models import (
    EVENT_NAMES,
    get_margin,
    predict_adsyn,
    predict_constant,
    predict_random,
    predict_regression,
)
from optmatch_ml.reproduction.adsyn_paper_splits import (
    SIDES,
    Split,
    aggregate_pairings,
    iterate_folds,
    list_players,
    normalize_stints,
    select_subset,
    split_by_time,
)
from optmatch_warehouse.errors import OptMatchError

SUBSET_PLAYER_COUNT = 150
SUBSET_ROW_COUNT = 1000
FOLD_COUNT = 10
QUICK_FOLD_COUNT = 3
QUICK_MAX_STEPS = 300

PUBLISHED_ACCURACY = {
    "AdSyn": {2007: (63.2, 3.8), 2008: (63.2, 4.4), 2009: (69.9, 5.6)},
    "Linear regression": {2007: (46.2, 2.3), 2008: (40.4, 7.0), 2009: (38.0, 4.8)},
    "Random": {2007: (42.1, 4.3), 2008: (45.2, 6.5), 2009: (44.2, 4.2)},
    "All win": {2007: (44.1, 2.8), 2008: (45.8, 5.2), 2009: (46.1, 4.8)},
    "All lose": {2007: (45.1, 3.3), 2008: (45.6, 6.3), 2009: (46.9, 5.4)},
    "All draw": {2007: (10.8, 3.5), 2008: (8.6, 3.4), 2009: (7.1, 2.2)},
}
"""Table 2's mean and standard deviation in percent, by the year in which a season starts."""

VARIANTS = {
    "AdSyn, paper": AdSynSettings(**PAPER_OPTIONS),
    "AdSyn, paper without annealing": AdSynSettings.model_validate(
        PAPER_OPTIONS | {"max_steps": 0}
    ),
    "AdSyn, default": AdSynSettings(),
    "AdSyn, default without duration weighting": AdSynSettings(duration_weighting=False),
    "AdSyn, default without early stopping": AdSynSettings(early_stopping=False),
    "AdSyn, default with decay compatibility": AdSynSettings(compatibility="decay"),
    "RAPM": RAPM_SETTINGS,
}
PRESETS = ("paper", "default")
CONSTANT_MARGINS = {"All win": 1.0, "All lose": -1.0, "All draw": 0.0}

type Predictor = Callable[[Split], tuple[Array, Array]]


def reproduce_adsyn(
    seasons: Mapping[str, pl.DataFrame], *, quick: bool, report_progress: Callable[[str], None]
) -> dict[str, pl.DataFrame]:
    """Return the result tables by name, given each season's stints. Accuracies are in percent.

    `quick` uses fewer folds and annealing steps. Raises OptMatchError if there is no season, or if
    one lacks event counts or has too few stints.
    """
    if not seasons:
        raise OptMatchError("seasons must hold at least one season of play-by-play stints, got 0")
    # Every season is validated before the first one is run.
    experiments = [
        (name, stints["start_time"].dt.year().min(), experiment, splits)
        for name, stints in seasons.items()
        for experiment, splits in _build_splits(name, stints, quick).items()
    ]
    score_rows, size_rows = [], []
    for season, year, experiment, splits in experiments:
        key = {"experiment": experiment, "season": season}
        rows = pl.concat(splits[0])
        size_rows.append(key | {"rows": len(rows), "players": list_players(rows).n_unique()})
        for fold, split in enumerate(splits):
            report_progress(f"AdSyn, {season}, {experiment}: split {fold + 1} of {len(splits)}")
            score_rows += [key | {"year": year} | row for row in _score_split(split, fold, quick)]
    scores = pl.DataFrame(score_rows, infer_schema_length=None)
    whole_league = _compare_presets(scores.filter(experiment="whole league"))
    return {
        "table_2": _add_published(_compare_presets(scores.filter(experiment="subset"))),
        "whole_league": whole_league.select("season", "approach", *PRESETS),
        "variants": _summarize_variants(scores),
        "data_sets": pl.DataFrame(size_rows),
    }


def _build_splits(season: str, stints: pl.DataFrame, quick: bool) -> dict[str, list[Split]]:
    required = {f"{side}_{name}" for side in SIDES for name in EVENT_NAMES}
    if missing := sorted(required - set(stints.columns)):
        raise OptMatchError(f"season {season!r} lacks the play-by-play event counts {missing}")
    if (day_count := stints["start_time"].n_unique()) < FOLD_COUNT:
        raise OptMatchError(
            f"season {season!r} must have games at {FOLD_COUNT} or more times, got {day_count}"
        )
    stints = normalize_stints(stints)
    subset = select_subset(aggregate_pairings(stints), SUBSET_PLAYER_COUNT, SUBSET_ROW_COUNT)
    if len(subset) < 2 * FOLD_COUNT:
        raise OptMatchError(
            f"season {season!r} must have at least {2 * FOLD_COUNT} long line-up pairings, "
            f"got {len(subset)}"
        )
    folds = iterate_folds(subset, QUICK_FOLD_COUNT if quick else FOLD_COUNT, seed=0)
    return {"subset": list(folds), "whole league": [split_by_time(stints)]}


def _list_predictors(seed: int, quick: bool) -> Iterator[tuple[str, Predictor]]:
    for name, settings in VARIANTS.items():
        max_steps = min(settings.max_steps, QUICK_MAX_STEPS) if quick else settings.max_steps
        bounded = settings.model_copy(update={"max_steps": max_steps})
        yield name, partial(predict_adsyn, settings=bounded, seed=seed)
    yield "Linear regression", predict_regression
    yield "Random", partial(predict_random, seed=seed)
    for name, margin in CONSTANT_MARGINS.items():
        yield name, partial(predict_constant, margin=margin)


def _score_split(split: Split, seed: int, quick: bool) -> Iterator[dict[str, str | float]]:
    """Yield each approach's metrics, with its test accuracy at each preset's draw threshold."""
    training_margin, test_margin = map(get_margin, split)
    thresholds = {preset: VARIANTS[f"AdSyn, {preset}"].draw_threshold for preset in PRESETS}
    is_decisive = test_margin != 0
    for approach, predict in _list_predictors(seed, quick):
        start = time.process_time()
        fitted, predicted = predict(split)
        threshold = VARIANTS.get(approach, VARIANTS["AdSyn, paper"]).draw_threshold
        yield {
            "approach": approach,
            "cpu_seconds": time.process_time() - start,
            "training_accuracy": _compute_accuracy(fitted, training_margin, threshold),
            "test_accuracy": _compute_accuracy(predicted, test_margin, threshold),
            "winner_accuracy": _compute_accuracy(
                predicted[is_decisive], test_margin[is_decisive], 0
            ),
            "test_rmse": float(np.sqrt(np.mean((predicted - test_margin) ** 2))),
            **{
                name: _compute_accuracy(predicted, test_margin, thresholds[name])
                for name in PRESETS
            },
        }


def _compute_accuracy(predicted: Array, margin: Array, draw_threshold: float) -> float:
    return float(100 * np.mean(classify_margins(predicted, draw_threshold) == np.sign(margin)))


def _compare_presets(scores: pl.DataFrame) -> pl.DataFrame:
    """Return one row per approach. A preset sets AdSyn's options and every approach's threshold."""
    approach = pl.col("approach")
    columns = []
    for preset in PRESETS:
        is_included = (approach == f"AdSyn, {preset}") | ~approach.str.starts_with("AdSyn")
        accuracy = pl.col(preset).filter(is_included)
        columns += [accuracy.mean(), accuracy.std().alias(f"{preset}_sd")]
    family = approach.str.split(",").list.first().alias("family")
    table = scores.group_by("season", "year", family, maintain_order=True).agg(columns)
    return table.rename({"family": "approach"})


def _add_published(table: pl.DataFrame) -> pl.DataFrame:
    figures = [
        PUBLISHED_ACCURACY.get(approach, {}).get(year, (None, None))
        for approach, year in table.select("approach", "year").iter_rows()
    ]
    schema = {"published": pl.Float64, "published_sd": pl.Float64}
    published = pl.DataFrame(figures, schema, orient="row")
    return table.select("season", "approach", *published, pl.exclude("season", "year", "approach"))


def _summarize_variants(scores: pl.DataFrame) -> pl.DataFrame:
    """Return means over all seasons and folds. `winner_accuracy` ignores draws and thresholds."""
    metrics = "training_accuracy", "test_accuracy", "winner_accuracy", "test_rmse", "cpu_seconds"
    return (
        scores.filter(~pl.col("approach").is_in(["Random", "All lose"]))
        .group_by("experiment", "approach", maintain_order=True)
        .agg(pl.col(metrics).mean())
    )
