"""Scores the models on matches that they have not learned, updates them, and applies the gate."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.loop.checkpoints import restore_state, save_checkpoint
from optmatch_assets.loop.history import encode_matches, read_predictions
from optmatch_assets.loop.records import Fit, FitReport, IterationPlan, IterationRecord
from optmatch_assets.loop.work_directory import get_refit_uri, get_result_uri
from optmatch_assets.progress import track_progress
from optmatch_ml.evaluation.gate import (
    evaluate_refit,
    find_sanity_failure,
    select_model_type,
    select_window,
)
from optmatch_ml.evaluation.history import MAX_WINDOW_SIZE, convert_to_utc
from optmatch_ml.evaluation.metrics import compute_metrics
from optmatch_ml.evaluation.predictions import (
    PREDICTION_SCHEMA,
    predict_holdout,
    predict_walk_forward,
)
from optmatch_ml.model_set import ModelSet
from optmatch_ml.persistence import load_model_set, save_model_set
from optmatch_warehouse.errors import OptMatchError

SANITY_MATCH_COUNT = 200


@dataclass(frozen=True)
class Candidate:
    """A model set whose state has learned every stored match."""

    models: ModelSet
    fit: Fit
    summaries: dict[str, dict[str, float | int | str]]
    predictions: pl.DataFrame  # made in this iteration; empty if no match is new
    sanity_failures: dict[str, str]  # by model


def evaluate_iteration(game: Game, plan: IterationPlan) -> IterationRecord:
    """Store this iteration's predictions and model set, and return its record."""
    settings, index = game.config.training, game.warehouse.read_match_index()
    if plan.history.match_count != len(index) or not plan.history.is_prefix_of(index):
        raise OptMatchError("the matches changed after this iteration was planned; run it again")
    previous = None
    if plan.previous_version is not None and not plan.is_full_refresh:
        previous = game.registry.read_record(game.registry.get_champion())
    recent_index = index.tail(max(2 * MAX_WINDOW_SIZE, settings.window_match_count))
    # After a rollback, later iterations hold predictions that the champion did not make.
    earlier = read_predictions(game, recent_index, previous.iteration if previous else 0)

    incumbent = _update_incumbent(game, index, previous) if previous else None
    refit = _update_refit(game, index, plan.refit, plan.component_names) if plan.refit else None
    model_name = settings.initial_champion
    if previous and (refit is None or previous.model_name in refit.models.model_names):
        model_name = previous.model_name
    elif refit and incumbent is None and model_name in refit.sanity_failures:
        model_name = "side-only"  # with no champion to keep, start from the safest model
    selected, refit_decision = _select_candidate(incumbent, refit, earlier, model_name)

    eligible_names = [
        name for name in selected.models.model_names if name not in selected.sanity_failures
    ]
    window = select_window(
        _combine_predictions(earlier, selected.predictions).filter(
            pl.col("model").is_in(eligible_names)
        ),
        len(selected.predictions) // len(selected.models.model_names),
        settings.window_match_count,
    )
    model_name, type_decision = select_model_type(
        window, model_name, eligible_names, settings.window_match_count
    )
    pin_note = " None of this takes effect while the champion is pinned."
    record = IterationRecord(
        iteration=plan.iteration,
        created_at=datetime.now(UTC),
        model_name=model_name,
        decision=f"{refit_decision} {type_decision}{pin_note * game.registry.is_pinned()}",
        history=plan.history,
        fit=selected.fit,
        last_fit_attempt=plan.refit or (previous.last_fit_attempt if previous else selected.fit),
        previous_version=plan.previous_version,
        table_versions=plan.table_versions,
        new_match_count=len(index) - (previous.history.match_count if previous else 0),
        window_match_count=window["match_id"].n_unique(),
        metrics={name: compute_metrics(window.filter(model=name)) for name in eligible_names},
        summaries=selected.summaries,
    )
    game.warehouse.replace_predictions(selected.predictions, plan.iteration)
    save_model_set(selected.models, get_result_uri(game))
    record.write(get_result_uri(game))
    return record


def _select_candidate(
    incumbent: Candidate | None, refit: Candidate | None, earlier: pl.DataFrame, name: str
) -> tuple[Candidate, str]:
    """Return the candidate that the gate selects for the model `name`, and the reason."""
    decision = "The champion's state was updated with the new matches."
    if refit and name in refit.sanity_failures:
        decision = f"The refit of {name} was rejected: {refit.sanity_failures[name]}."
    elif refit and (incumbent is None or name in incumbent.sanity_failures):
        return refit, f"The fit of {name} was promoted: there is no champion to compare it with."
    elif refit and incumbent:
        served = _combine_predictions(earlier, incumbent.predictions)
        gate_decision = evaluate_refit(refit.predictions, served, name)
        return refit if gate_decision.is_promoted else incumbent, gate_decision.reason
    if incumbent is None:
        raise OptMatchError(decision)
    if failure := incumbent.sanity_failures.get(name):
        raise OptMatchError(f"the updated state of {name} was not published: {failure}")
    return incumbent, decision


def _combine_predictions(earlier: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    earlier = earlier.join(current, on="match_id", how="anti").select(current.columns)
    return pl.concat([earlier, current])


def _update_refit(game: Game, index: pl.DataFrame, fit: Fit, names: list[str]) -> Candidate:
    models = load_model_set(get_refit_uri(game.work_uri), names)
    summaries = {name: FitReport.read(f"{game.work_uri}/{name}").summary for name in names}
    predictions = _predict_and_learn(game, models, index, fit.training.match_count, "refit")
    return Candidate(models, fit, summaries, predictions, _check_sanity(game, models, index))


def _update_incumbent(game: Game, index: pl.DataFrame, record: IterationRecord) -> Candidate:
    models, learned_count = restore_state(game, record, index)
    first_new = max(
        learned_count, int((convert_to_utc(index) <= record.history.last_start_time).sum())
    )
    parts = []
    if not record.history.is_prefix_of(index):
        parts.append(
            _predict_and_learn(game, models, index.head(first_new), learned_count, "champion")
        )
        if first_new:
            save_checkpoint(models, record.fit, index.head(first_new), get_result_uri(game))
        learned_count = first_new
    parts.append(_predict_and_learn(game, models, index, learned_count, "champion"))
    failures = _check_sanity(game, models, index)
    return Candidate(models, record.fit, record.summaries, pl.concat(parts), failures)


def _predict_and_learn(
    game: Game, models: ModelSet, index: pl.DataFrame, start: int, label: str
) -> pl.DataFrame:
    """Walk forward from the match at `start`, and return the predictions."""
    new_index = index.slice(start)
    predictions = PREDICTION_SCHEMA.to_frame().cast({"start_time": index.schema["start_time"]})
    if len(new_index):
        log = encode_matches(game, new_index, models.vocabulary)
        with track_progress(f"Scoring the {label} on {len(new_index):,} later matches") as report:
            predictions = predict_walk_forward(models, log, report)
    hashes = new_index.select("match_id", "content_hash")
    return predictions.join(hashes, on="match_id", maintain_order="left")


def _check_sanity(game: Game, models: ModelSet, index: pl.DataFrame) -> dict[str, str]:
    """Test the updated state on the latest matches. They are learned, so this is not a score."""
    log = encode_matches(game, index.tail(SANITY_MATCH_COUNT), models.vocabulary)
    predictions = predict_holdout(models, log)
    return {
        name: failure
        for name in models.model_names
        if (failure := find_sanity_failure(predictions.filter(model=name)))
    }
