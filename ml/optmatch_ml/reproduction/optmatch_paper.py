"""The OptMatch paper's tables: its figures beside the `paper` preset's and the default's."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

import polars as pl

from optmatch_ml.reproduction.optmatch_paper_tables import Cell, list_cells
from optmatch_ml.reproduction.optmatch_paper_trials import TrialRunner, split_by_time
from optmatch_warehouse.errors import OptMatchError

PRESETS = ("paper", "default")
QUICK_MATCH_COUNT = 1_000
KEY_COLUMNS = ("table", "data_set", "relation", "approach", "metric", "published")


def reproduce_optmatch(
    logs: Mapping[str, pl.DataFrame],
    *,
    seed_count: int,
    quick: bool,
    report_progress: Callable[[str], None],
) -> dict[str, pl.DataFrame]:
    """Return the result tables by name, given the appearances of each file stem.

    A table has one row per data set, approach and metric, with the published figure and each
    preset's mean and standard deviation over seeds. `quick` uses each log's latest matches and few
    training steps. Raises OptMatchError if there is no log or seed, or if a log is too short.
    """
    if not logs:
        raise OptMatchError("logs must hold at least one match log, got 0")
    if seed_count < 1:
        raise OptMatchError(f"seed_count must be at least 1, got {seed_count}")
    # Every log is validated before the first one is run.
    splits = {
        name: split_by_time(name, _select_latest_matches(log) if quick else log)
        for name, log in logs.items()
    }
    rows: list[dict[str, Any]] = []
    sizes = []
    for name, split in splits.items():
        runner = TrialRunner(*split)
        rows += _measure_cells(name, runner, seed_count, quick, report_progress)
        sizes.append(_describe_data_set(name, runner))
    scores = pl.DataFrame(rows, infer_schema_length=None).cast({"published": pl.Float64})
    return _summarize_scores(scores) | {"data_sets": pl.DataFrame(sizes)}


def _select_latest_matches(log: pl.DataFrame) -> pl.DataFrame:
    matches = log.unique("match_id").sort("start_time", "match_id").tail(QUICK_MATCH_COUNT)
    return log.join(matches, on="match_id", how="semi")


def _measure_cells(
    data_set: str,
    runner: TrialRunner,
    seed_count: int,
    quick: bool,
    report_progress: Callable[[str], None],
) -> Iterator[dict[str, Any]]:
    cells = list(list_cells(data_set, runner.models.vocabulary.layout.has_scores))
    for seed, preset in product(range(seed_count), PRESETS):
        report_progress(f"OptMatch, {data_set}, {preset} preset: seed {seed + 1} of {seed_count}")
        for index, cell in enumerate(cells):
            if preset == "paper" and _is_default_only(cell):
                continue
            metrics = runner.run_trial(
                cell.trial.model, cell.trial.build_settings(preset, seed, quick)
            )
            yield {
                "table": cell.table,
                "data_set": data_set,
                "relation": cell.relation,
                "approach": cell.approach,
                "metric": cell.metric,
                "published": cell.published,
                "cell_index": index,
                "preset": preset,
                "value": metrics[cell.metric],
            }


def _is_default_only(cell: Cell) -> bool:
    return cell.trial.model == "ensemble" or "use_skill_filter" in dict(cell.trial.network)


def _describe_data_set(name: str, runner: TrialRunner) -> dict[str, Any]:
    """Return a row like those of Table 1; the ids are those of the training matches."""
    ids = runner.models.vocabulary.ids
    return {
        "data_set": name,
        "training_matches": len(runner.training.history),
        "test_matches": len(runner.test),
        "heroes": len(ids["hero"]),
        "players": len(ids["player_id"]),
    }


def _summarize_scores(scores: pl.DataFrame) -> dict[str, pl.DataFrame]:
    columns = []
    for preset in PRESETS:
        value = pl.col("value").filter(pl.col("preset") == preset)
        columns += [value.mean().alias(preset), value.std().alias(f"{preset}_sd")]
    summary = scores.sort("table", "data_set", "cell_index").group_by(
        KEY_COLUMNS, maintain_order=True
    )
    tables = summary.agg(columns).partition_by("table", as_dict=True, include_key=False)
    return {str(name): table for (name,), table in tables.items()}
