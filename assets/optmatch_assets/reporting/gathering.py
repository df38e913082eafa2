"""Collects what an iteration's report shows."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.loop.history import read_predictions
from optmatch_assets.loop.records import IterationRecord
from optmatch_assets.loop.work_directory import get_result_uri
from optmatch_assets.reporting import windows
from optmatch_assets.reporting.ratings import store_ratings
from optmatch_assets.tracking.analysis import ensure_summary_run
from optmatch_ml.analytics.catalog import Catalog
from optmatch_ml.analytics.drift import measure_drift
from optmatch_ml.analytics.game_analysis import analyze_game
from optmatch_ml.analytics.projections import Projection, project_space
from optmatch_ml.analytics.rating_history import compute_rating_changes
from optmatch_ml.embeddings.hero_embeddings import SPACES
from optmatch_ml.evaluation.gate import select_window
from optmatch_ml.model_tables import build_model_table
from optmatch_ml.persistence import load_model_set, read_manifest
from optmatch_ml.report.content import IterationFacts, ReportContent

MAX_SCORED_MATCH_COUNT = 20_000
MAX_TREND_LENGTH = 90
TREND_MODELS = ("side-only", "elo", "openskill", "adsyn", "logistic-regression")
TREND_SCHEMA = pl.Schema(
    {
        "iteration": pl.Int64(),
        "created_at": pl.Datetime("us", "UTC"),
        "model": pl.String(),
        "log_loss": pl.Float64(),
    }
)


def gather_content(game: Game, record: IterationRecord) -> ReportContent:
    """Analyze the iteration's result and the latest matches. It also stores the ratings."""
    index = game.warehouse.read_match_index()
    match_size = windows.estimate_match_size(game, index)
    appearances = windows.read_analysis_window(game, index, match_size)
    analysis = analyze_game(appearances, read_manifest(get_result_uri(game)).layout)

    # A first iteration has no predecessor, so the matches that scored it count as the new ones.
    recent_count = record.new_match_count
    if not 0 < recent_count < len(index):
        recent_count = min(record.window_match_count, len(index) - 1)
    reference_time = index["start_time"][len(index) - recent_count - 1]
    catalog, history = store_ratings(game, record, appearances, analysis.balance, reference_time)
    earlier, recent = windows.read_drift_windows(game, index, match_size, recent_count)
    predictions = read_predictions(game, index.tail(MAX_SCORED_MATCH_COUNT), record.iteration)
    predictions = predictions.filter(pl.col("model").is_in(list(record.metrics)))
    return ReportContent(
        facts=_collect_facts(game, record, reference_time),
        analysis=analysis,
        catalog=catalog,
        predictions=select_window(predictions, record.window_match_count, 0),
        trend=_read_trend(game, record),
        projections=_project_embeddings(game, catalog),
        rating_changes=compute_rating_changes(history, reference_time),
        drift=measure_drift(earlier, recent),
        drift_match_counts=(earlier["match_id"].n_unique(), recent["match_id"].n_unique()),
        rejected=game.warehouse.read_table("rejected_records").filter(is_unplayed=False).reverse(),
    )


def _collect_facts(game: Game, record: IterationRecord, reference_time: datetime) -> IterationFacts:
    return IterationFacts(
        game_name=game.name,
        iteration=record.iteration,
        created_at=record.created_at.astimezone(ZoneInfo(game.config.time_zone)),
        model_name=record.model_name,
        decision=record.decision,
        match_count=record.history.match_count,
        new_match_count=record.new_match_count,
        is_provisional=record.is_provisional,
        is_pinned=game.registry.is_pinned(),
        reference_time=reference_time,
        recent_rejection_count=game.warehouse.count_recent_rejections()[0],
    )


def _read_trend(game: Game, record: IterationRecord) -> pl.DataFrame:
    """Return the summary run's log losses, and this iteration's, which it does not have yet."""
    series = {"champion": (record.model_name, "log_loss")}
    series |= {name: (name, f"log_loss/{name}") for name in TREND_MODELS if name in record.metrics}
    rows, run_id = [], ensure_summary_run(game)
    for label, (model, key) in series.items():
        points = game.tracking.client.get_metric_history(run_id, key)
        rows += [
            (point.step, datetime.fromtimestamp(point.timestamp / 1000, UTC), label, point.value)
            for point in sorted(points, key=lambda point: (point.step, point.timestamp))
            if record.iteration - MAX_TREND_LENGTH < point.step < record.iteration
        ]
        if (log_loss := record.metrics[model].get("log_loss")) is not None:
            rows.append((record.iteration, record.created_at, label, log_loss))
    trend = pl.DataFrame(rows, TREND_SCHEMA, orient="row")
    return trend.unique(["iteration", "model"], keep="last", maintain_order=True)


def _project_embeddings(game: Game, catalog: Catalog) -> dict[str, Projection]:
    uri = get_result_uri(game)
    if "player-vectors" not in read_manifest(uri).component_names:
        return {}
    models = load_model_set(uri, ["player-vectors"])
    layout = models.vocabulary.layout

    def describe_vectors(table: str, entries: pl.DataFrame) -> pl.DataFrame:
        vectors = build_model_table(models, table)
        vectors = vectors.select(pl.nth(0).alias("id"), f"^({'|'.join(SPACES)})_\\d+$")
        return entries.select("id", "role", "match_count").join(vectors, on="id")

    vertices = catalog.heroes if layout.has_heroes else catalog.players
    heroes, players = describe_vectors("hero_embeddings", vertices), None
    if layout.has_heroes and layout.has_players:
        players = describe_vectors("player_vectors", catalog.players)
    projections = {space: project_space(space, heroes, players) for space in SPACES}
    return {space: projection for space, projection in projections.items() if projection}
