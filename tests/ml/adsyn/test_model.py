import copy
import subprocess
import sys
from datetime import timedelta

import networkx as nx
import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from benchmarks.adsyn_literal import compute_literal_synergy
from optmatch_ml.adsyn import model
from optmatch_ml.adsyn.settings import PAPER_OPTIONS, AdSynSettings
from optmatch_ml.model_set import ModelSet, fit_model_set
from optmatch_ml.persistence import save_model_set
from optmatch_ml.reproduction.adsyn_paper_simulation import simulate_season
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.training_set import build_training_set
from optmatch_warehouse.readers.batches import read_batch
from optmatch_warehouse.settings import LogSettings
from tests.shared_data import DATA_DIRECTORY, requires_real_data


def fit_adsyn(appearances, stints=None, **options):
    settings = ModelSettings(adsyn=AdSynSettings(**{"max_steps": 250} | options))
    return fit_model_set(appearances, settings, ["adsyn"], stints)


def predict_outcomes(models, appearances):
    matches = models.vocabulary.encode_log(appearances).matches
    return models.predict_outcomes(matches, ["adsyn"])["adsyn"]


def export_tables(models):
    return models.components["adsyn"].export_tables(models.vocabulary)


def compute_exported_margins(models, appearances, agent_column="player_id"):
    """Return each match's margin by definition 4.7, from the two exported tables alone."""
    edges, capabilities = export_tables(models)
    graph = nx.Graph(edges.iter_rows())
    distance = dict(nx.all_pairs_shortest_path_length(graph))
    mean_distance = nx.average_shortest_path_length(graph)
    known = dict(capabilities.iter_rows())
    capability = dict.fromkeys(appearances[agent_column], known.get("(pooled)", 0.0)) | known

    def compute_compatibility(first, second):
        return 1 / (distance.get(first, {}).get(second) or mean_distance)

    teams = appearances.group_by("start_time", "match_id", "side").agg(agent_column)
    teams = teams.sort("start_time", "match_id", "side")[agent_column].to_list()
    return [
        compute_literal_synergy(first, second, capability, compute_compatibility)
        for first, second in zip(teams[::2], teams[1::2], strict=True)
    ]


@pytest.fixture(scope="module")
def season():
    return simulate_season(seed=0)


@pytest.fixture(scope="module")
def log():
    return SimulatedGame(GameRules(player_count=60), seed=0).simulate_log(800, 40)


@pytest.mark.parametrize("options", [{}, PAPER_OPTIONS | {"max_steps": 250}])
def test_exported_tables_give_the_margins_of_players_added_after_the_fit(season, options):
    appearances, stints = season
    is_newcomer = pl.col("player_id") < "player-008"
    models = fit_adsyn(appearances.filter(~is_newcomer.any().over("match_id")), stints, **options)
    assert len(export_tables(models)[1]) == 40
    later = appearances.filter(is_newcomer.any().over("match_id"))
    later = later.with_columns(pl.col("start_time") + timedelta(days=100))
    models.vocabulary.extend(later)
    models.update_state(models.vocabulary.encode_log(later, stints).matches)

    edges, capabilities = export_tables(models)
    assert set(capabilities["agent"]) == set(appearances["player_id"])
    assert set(edges["source"]) | set(edges["target"]) == set(appearances["player_id"])
    assert (capabilities["capability"] != 0).all()
    assert nx.is_connected(nx.Graph(edges.iter_rows()))
    fixtures = later.with_columns(pl.col("player_id").replace("player-001", "unseen"))
    np.testing.assert_allclose(
        predict_outcomes(models, fixtures).margin, compute_exported_margins(models, fixtures)
    )


@requires_real_data
def test_exported_tables_give_the_margins_of_a_whole_nba_season():
    path = DATA_DIRECTORY / "raw" / "nba-play-by-play-2008-2009.zip"
    batch = read_batch(path.read_bytes(), str(path), LogSettings())
    appearances = batch.appearances.drop("source_path")
    is_later = pl.col("start_time") > pl.col("start_time").quantile(0.8)
    models = fit_adsyn(appearances.filter(~is_later), batch.stints)
    fitted_count = len(export_tables(models)[1])
    later = appearances.filter(is_later)
    models.vocabulary.extend(later)
    models.update_state(models.vocabulary.encode_log(later, batch.stints).matches)
    assert fitted_count < len(export_tables(models)[1]) == appearances["player_id"].n_unique()
    np.testing.assert_allclose(
        predict_outcomes(models, later).margin, compute_exported_margins(models, later)
    )


def test_rarest_and_anonymous_players_share_the_pooled_agent(log):
    log = log.with_columns(pl.col("player_id").replace("player-0", None))
    models = fit_adsyn(log, max_agent_count=20, annual_decay=1)
    agents = export_tables(models)[1]["agent"]
    counts = log["player_id"].drop_nulls().value_counts()
    has_vertex = pl.col("player_id").is_in(agents.to_list())
    assert (len(agents), agents[-1]) == (21, "(pooled)")
    assert counts.filter(has_vertex)["count"].min() >= counts.filter(~has_vertex)["count"].max()
    np.testing.assert_allclose(
        predict_outcomes(models, log).margin, compute_exported_margins(models, log), atol=1e-12
    )


def test_heroes_are_the_agents_of_a_log_without_players(log):
    drafts = log.drop("player_id")
    models = fit_adsyn(drafts)
    assert set(export_tables(models)[1]["agent"]) == set(drafts["hero"])
    np.testing.assert_allclose(
        predict_outcomes(models, drafts).margin,
        compute_exported_margins(models, drafts, "hero"),
        atol=1e-12,
    )


def test_batching_changes_no_state_with_new_and_anonymous_players(log):
    later = log[2400:].with_columns(
        pl.col("player_id").str.replace("player-1", "new-").replace("player-0", None)
    )
    batched = fit_adsyn(log[:2400], max_agent_count=65)
    batched.vocabulary.extend(later)
    stepwise, matches = copy.deepcopy(batched), batched.vocabulary.encode_log(later).matches
    batched.update_state(matches)
    for period in matches.iterate_periods():
        stepwise.update_state(period)
    assert len(batched.components["adsyn"].state["vertex_code"]) == 65
    for name, expected in stepwise.components["adsyn"].state.items():
        np.testing.assert_allclose(batched.components["adsyn"].state[name], expected, atol=1e-9)


def test_margin_is_per_stint_where_a_game_has_stints(season):
    appearances, stints = season
    some_stints = stints.filter(pl.col("match_id") < "game-00030")
    per_match, per_stint, mixed = (
        predict_outcomes(fit_adsyn(appearances, rows, max_steps=0), appearances).margin
        for rows in (None, stints, some_stints)
    )
    for margin in per_stint, mixed:
        assert np.corrcoef(per_match, margin)[0, 1] > 0.9
        assert 10 < per_match.std() / margin.std() < 30  # a game has 16 stints


def test_margins_are_scaled_per_mode_and_a_corrupt_score_is_bounded(log):
    is_long = pl.int_range(pl.len()) // 6 % 3 == 0
    is_corrupt = (pl.col("match_id") == log["match_id"][-1]) & pl.col("won")
    changed = log.with_columns(
        mode=pl.when(is_long).then(pl.lit("long")).otherwise(pl.lit("short")),
        score=pl.when(is_corrupt).then(1e12).otherwise(pl.col("score") * (1 + 49 * is_long)),
    )
    expected = predict_outcomes(fit_adsyn(log, max_steps=0), log).margin
    actual = predict_outcomes(fit_adsyn(changed, max_steps=0), changed).margin
    actual[::3] /= 50
    assert np.std(actual - expected) < 0.3 * np.std(expected)


def test_query_signals_never_include_their_own_result(log):
    is_last_day = pl.col("start_time").dt.date() == pl.col("start_time").dt.date().max()
    changed = log.with_columns(score=pl.when(is_last_day).then(-pl.col("score")).otherwise("score"))
    margins = []
    for appearances in log, changed:
        models = ModelSet(ModelSettings(), fit_adsyn(appearances, max_steps=0).vocabulary)
        history = models.vocabulary.encode_log(appearances).matches
        training = build_training_set(history, models.vocabulary.layout, seed=0)
        margins.append(models.fit_component("adsyn", training).signals["margin"])
    assert margins[0].std() > 1
    np.testing.assert_array_equal(*margins)


def test_replay_reproduces_a_fit_whose_window_is_bounded(log, monkeypatch):
    monkeypatch.setattr(model, "MAX_WINDOW_COST", 200 * (6**2 + model.ROW_COST))
    models = fit_adsyn(log)
    expected = predict_outcomes(models, log).margin
    models.reset_state()
    models.update_state(models.vocabulary.encode_log(log[:3000]).matches)
    assert not predict_outcomes(models, log).margin.any()
    models.update_state(models.vocabulary.encode_log(log[3000:]).matches)
    np.testing.assert_allclose(predict_outcomes(models, log).margin, expected)


DEGENERATE_LOGS = {
    "30 matches": lambda log: log[:180],
    "one match": lambda log: log[:6],
    "one timestamp": lambda log: log.with_columns(pl.col("start_time").min()),
    "no scores": lambda log: log.drop("score"),
    "only draws": lambda log: log.with_columns(won=False, score=1.0),
    "one identified player": lambda log: log.with_columns(
        player_id=pl.when(pl.col("player_id") == "player-1").then("player_id")
    ),
    "two players": lambda log: log[::3].with_columns(player_id="side"),
    "no repeated player": lambda log: log.with_columns(
        player_id=pl.int_range(pl.len()).cast(pl.String)
    ),
}


@pytest.mark.parametrize("options", [{}, PAPER_OPTIONS | {"max_steps": 100}])
@pytest.mark.parametrize("name", DEGENERATE_LOGS)
def test_degenerate_logs_give_moderate_predictions(log, name, options):
    appearances = DEGENERATE_LOGS[name](log)
    models = fit_adsyn(appearances, **options | {"max_agent_count": 100})
    logit = predict_outcomes(models, appearances).logit
    assert np.isfinite(logit).all()
    assert np.abs(logit).mean() < 2


def test_prediction_imports_no_training_library(log, tmp_path):
    save_model_set(fit_adsyn(log), str(tmp_path))
    log[:6].write_parquet(tmp_path / "fixtures.parquet")
    script = """
import sys, polars as pl
from optmatch_ml.persistence import load_model_set
models = load_model_set(sys.argv[1])
log = models.vocabulary.encode_log(pl.read_parquet(sys.argv[1] + "/fixtures.parquet"))
models.predict_outcomes(log.matches, ["adsyn"])
print(sorted({"networkx", "numba", "scipy", "torch"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "[]\n"


@pytest.mark.parametrize(
    "options", [{"ridge": -1}, {"ridge": "none"}, {"edge_probability": 0}, {"compatibility": "x"}]
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(ValidationError):
        AdSynSettings(**options)
