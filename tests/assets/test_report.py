"""The report of every shape of log. A failure in it would fail the run."""

import re
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest

from optmatch_assets.reporting import windows
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from tests.games import copy_client, create_client, select_days

CONFIG = '[training]\nmodels = ["vector-regression"]\ninitial_champion = "skill-filter"'
LOG = select_days(0, 15)
IS_FIRST_ROW = pl.int_range(pl.len()).over("match_id") == 0
ALL_SECTIONS = {
    "models",
    "pairs",
    "balance",
    "ratings",
    "graphs",
    "embeddings",
    "evenness",
    "drift",
}
# Each shape has a log, and the sections that it has no data for.
SHAPES = {
    "twenty-matches": (select_days(0), {"pairs", "drift"}),
    "drafts-at-one-time": (
        LOG.drop("player_id", "score").with_columns(pl.col("start_time").min()),
        {"ratings"},
    ),
    "own-hero": (LOG.drop("hero"), {"balance", "pairs"}),
    "draws-only": (
        LOG.with_columns(won=False, score=1.0),
        {"pairs", "graphs", "embeddings"},
    ),
    "anonymous-with-one-hero": (
        LOG.with_columns(pl.when(IS_FIRST_ROW).then("player_id"), hero=pl.lit("only")),
        {"pairs", "graphs", "embeddings"},
    ),
    "fifty-a-side": (
        SimulatedGame(GameRules(team_size=50, player_count=120), 0)
        .simulate_log(100, 5)
        .with_columns(
            pl.Series(f"statistic_{index}", np.random.default_rng(index).normal(size=10_000))
            for index in range(200)
        ),
        set(),
    ),
}


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("shapes")


def read_report(client, directory):
    return client.write_report(directory / "report.html").read_text("utf-8")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_report_has_the_sections_that_its_log_has_data_for(shape, data_directory, tmp_path):
    log, omitted = SHAPES[shape]
    client = create_client(data_directory, CONFIG, shape)
    client.run_pipeline(log)
    html = read_report(client, tmp_path)
    assert set(re.findall(r'<section id="(\w+)"', html)) - {"summary"} == ALL_SECTIONS - omitted
    assert not re.search(r"[>\" ,](nan|inf|None)[<\"%,]", html)
    assert ("The model is provisional" in html) == (log["match_id"].n_unique() < 500)
    assert len(client.get_leaderboard()) > 0


@pytest.fixture(scope="module")
def second_iteration(trained_template, tmp_path_factory):
    """A client after a second iteration whose analysis window holds two matches."""
    client = copy_client(trained_template, tmp_path_factory.mktemp("second") / "data")
    with patch.object(windows, "MAX_ROW_COUNT", 12):
        client.run_pipeline(select_days(30))
    return client


def test_a_history_longer_than_the_window_keeps_every_player(second_iteration, tmp_path):
    leaders = second_iteration.get_leaderboard()
    assert "the 2 matches of 2026-01-31" in read_report(second_iteration, tmp_path)
    assert leaders["last_played"].count() == 40


def test_rating_changes_are_the_differences_between_versions(trained_template, second_iteration):
    game = second_iteration.game
    run_id = game.registry.get_champion().run_id
    path = game.tracking.client.download_artifacts(run_id, "tables/rating_changes.json")
    changes = pl.from_pandas(pd.read_json(path, orient="split"))
    for client, name in ((trained_template, "before"), (second_iteration, "after")):
        skills = client.get_leaderboard().select("player_id", pl.col("skill").alias(name))
        changes = changes.join(skills, on="player_id")
    assert len(changes) == select_days(30)["player_id"].n_unique()
    expected = (changes["after"] - changes["before"]).to_numpy()
    assert changes["change"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_the_report_is_the_latest_iterations_after_a_rollback(second_iteration, tmp_path):
    client = copy_client(second_iteration, tmp_path / "data")
    client.roll_back_champion()
    html = read_report(client, tmp_path)
    assert "iteration 2</span>" in html
    assert "than in iteration 1" in html
