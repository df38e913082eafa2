from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from optmatch_ml.reproduction.optmatch_paper import reproduce_optmatch
from optmatch_ml.reproduction.optmatch_paper_tables import list_cells
from optmatch_ml.reproduction.optmatch_paper_trials import (
    TrialRunner,
    compute_score_metrics,
    split_by_time,
)
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_warehouse.errors import OptMatchError


@pytest.fixture(scope="module")
def log():
    return SimulatedGame(GameRules(player_count=40), seed=0).simulate_log(400, 5)


def test_the_quick_form_fills_every_table_on_simulated_data(log):
    messages = []
    tables = reproduce_optmatch(
        {"simulated": log}, seed_count=1, quick=True, report_progress=messages.append
    )
    assert tables.pop("data_sets").row(0) == ("simulated", 320, 80, 20, 40)
    sizes = {name: len(table) for name, table in tables.items()}
    assert sizes == {"table_2": 36, "table_3": 10, "table_6": 9, "table_7": 9, "table_8": 7}
    assert len(messages) == 2
    rows = pl.concat(tables.values())
    assert rows["published"].is_null().all()
    assert rows["default"].is_finite().all(ignore_nulls=False)
    assert set(rows.filter(pl.col("paper").is_null())["approach"]) == {
        "Ensemble",
        "OptMatch-Net without the skill filter",
    }
    accuracy = rows.filter(metric="accuracy")
    assert min(accuracy["paper"].mean(), accuracy["default"].mean()) > 0.55


@pytest.mark.parametrize(
    ("data_set", "table", "approach", "metric", "published", "relation"),
    [
        ("nba-leaders-api", "table_2", "OptMatch-Net", "accuracy", 0.646, "authors"),
        ("lol-esports", "table_2", "HOI", "accuracy", 0.639, "another sample"),
        ("csgo", "table_2", "LR", "transfer_accuracy", 0.642, "analogue"),
        ("csgo", "table_3", "BalanceNet", "rmse", 0.236, "analogue"),
        ("dota2", "table_7", "XGBoost, rate", "accuracy", 0.619, "analogue"),
        ("dota2", "table_8", "Embedding layer", "train_seconds", 259.59, "analogue"),
    ],
)
def test_cells_carry_the_published_figure_and_their_relation_to_it(
    data_set, table, approach, metric, published, relation
):
    cells = {(c.table, c.approach, c.metric): c for c in list_cells(data_set, has_scores=True)}
    assert cells[table, approach, metric].published == published
    assert relation in cells[table, approach, metric].relation


def test_score_metrics_follow_their_definitions():
    matches = SimpleNamespace(
        relative_outcome=np.array([0.5, -0.2, 0.1, 0.0]), result=np.array([1, 0, 1, 0.5])
    )
    metrics = compute_score_metrics(np.array([0.1, 0.1, 0.0, -0.2]), matches)
    expected = {"mae": 0.25, "rmse": np.sqrt(0.3 / 4), "transfer_accuracy": 2 / 3}
    assert metrics == pytest.approx(expected)


def test_shared_dependencies_give_the_result_of_an_independent_fit(log):
    split = split_by_time("simulated", log)
    assert split[0]["start_time"].max() < split[1]["start_time"].min()
    reused, settings = TrialRunner(*split), ModelSettings(embeddings={"suppression_weight": "rate"})
    other = reused.run_trial("vector-regression", ModelSettings())["rmse"]
    expected = TrialRunner(*split).run_trial("vector-regression", settings)["rmse"]
    assert reused.run_trial("vector-regression", settings)["rmse"] == expected != other


@pytest.mark.parametrize(
    ("row_count", "seed_count", "message"),
    [(60, 1, "got 8"), (0, 1, "got 0"), (600, 0, "seed_count")],
)
def test_invalid_arguments_are_refused(log, row_count, seed_count, message):
    with pytest.raises(OptMatchError, match=message):
        reproduce_optmatch(
            {"short": log[:row_count]}, seed_count=seed_count, quick=True, report_progress=print
        )
