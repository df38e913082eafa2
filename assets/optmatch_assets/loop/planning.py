"""Decides whether an iteration is needed, and whether it refits the parameters."""

import hashlib
from datetime import timedelta

import polars as pl

from optmatch_assets.config import GameConfig
from optmatch_assets.game import Game
from optmatch_assets.loop.records import Fit, IterationPlan, IterationRecord
from optmatch_ml.evaluation.history import HistoryMark, count_training_matches
from optmatch_ml.registry import resolve_components
from optmatch_warehouse.schemas import EDGE_TABLES, MATCH_TABLES

INPUT_TABLES = (*MATCH_TABLES, *EDGE_TABLES)


def plan_iteration(game: Game, is_full_refresh: bool) -> IterationPlan | str:
    """Return the next iteration's plan, or the reason why there is nothing to do."""
    index = game.warehouse.read_match_index()
    if (missing_count := game.config.training.min_match_count - len(index)) > 0:
        note = " The champion is unchanged." if game.registry.find_champion() else ""
        stored = "1 match is" if len(index) == 1 else f"{len(index)} matches are"
        return f"{stored} stored; training needs {missing_count} more.{note}"
    history, settings_digest = HistoryMark.create(index), compute_settings_digest(game.config)
    champion = game.registry.find_champion()
    iteration = game.registry.get_latest_number() + 1

    reason: str | None
    if champion is None or is_full_refresh:
        reason = "a full refresh was requested" if champion else "the game has no champion"
    else:
        record = game.registry.read_record(champion)
        # A pinned champion learns nothing, so the latest version shows what was processed.
        latest = record
        if game.registry.is_pinned():
            latest = game.registry.read_record(game.registry.list_retained_versions()[0])
        if (latest.history, latest.last_fit_attempt.settings_digest) == (history, settings_digest):
            return "There are no new matches, so nothing was retrained."
        reason = find_refit_reason(record, index, game.config)

    refit = None
    if reason is not None:
        training = HistoryMark.create(index.head(count_training_matches(index["start_time"])))
        refit = Fit(
            iteration=iteration, history=history, training=training, settings_digest=settings_digest
        )
    table_versions = {name: game.warehouse.get_table_version(name) for name in INPUT_TABLES}
    return IterationPlan(
        iteration=iteration,
        reason=f"Refitting, because {reason}."
        if reason
        else "Updating the state; no refit is due.",
        history=history,
        component_names=resolve_components(game.config.training.required_models),
        refit=refit,
        is_full_refresh=is_full_refresh,
        previous_version=champion.number if champion else None,
        table_versions={name: value for name, value in table_versions.items() if value is not None},
    )


def find_refit_reason(
    record: IterationRecord, index: pl.DataFrame, config: GameConfig
) -> str | None:
    """Return why the parameters should be fitted again, or None if updating the state suffices.

    Refitting after a fixed fraction of growth keeps the mean cost proportional to the new matches.
    """
    attempt, settings = record.last_fit_attempt, config.training
    growth = len(index) / attempt.history.match_count - 1
    age = index["start_time"][-1] - attempt.history.last_start_time
    if attempt.settings_digest != compute_settings_digest(config):
        return "the model settings changed"
    if not attempt.training.is_prefix_of(index):
        return "matches in the training range were added, corrected or deleted"
    window_size = attempt.history.match_count - attempt.training.match_count
    if len(index) - attempt.training.match_count < window_size / 2:
        return "most of the matches that it was scored on were deleted"
    if growth >= settings.refit_fraction:
        return f"the history grew by {growth:.0%} since the last fit"
    if age >= timedelta(days=settings.refit_days):
        return f"the history advanced by {age.days} days since the last fit"
    return None


def compute_settings_digest(config: GameConfig) -> str:
    """Return a hash of the options that determine the fitted parameters."""
    text = f"{config.model.model_dump_json()} {config.training.required_models} {config.time_zone}"
    return hashlib.sha256(text.encode()).hexdigest()[:16]
