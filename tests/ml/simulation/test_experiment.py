import numpy as np
import pytest

from optmatch_ml.planner.settings import QueueSettings
from optmatch_ml.simulation.experiment import (
    ROUND_SECONDS,
    Experiment,
    ExperimentSettings,
    run_queue,
)
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.simulation.summary import plot_results, summarize_arms, summarize_log_losses


@pytest.fixture(scope="module")
def result():
    settings = ExperimentSettings(
        team_size=3,
        player_count=180,
        initial_match_count=600,
        day_count=2,
        rounds_per_day=20,
        seed=0,
    )
    return Experiment("synergy", settings, QueueSettings()).run_arms()


def test_planner_beats_every_rating_arm_on_true_evenness(result):
    rows = (
        summarize_arms(result)
        .filter(metric="win_probability_gap")
        .rows_by_key("arm", named=True, unique=True)
    )

    assert rows["openskill-best-split"]["upper"] < rows["random"]["lower"]
    for arm in ("random", "elo-tiers", "openskill-best-split"):
        assert rows["optmatch"]["upper"] < rows[arm]["lower"]


def test_retraining_on_planned_matches_does_not_degrade_the_model(result):
    changes = summarize_log_losses(result).filter(training_log="initial + planned", day=2)

    assert changes["lower"].item() < 0


def test_plots_are_labelled_as_simulated(result, tmp_path):
    plot_results({"synergy": result}, tmp_path / "plots.svg")

    assert "Simulated data" in (tmp_path / "plots.svg").read_text()


def test_unmatched_players_stay_queued_and_their_wait_grows():
    def match_longest_waiting(player_ids, wait_seconds):
        assert len(set(player_ids)) == len(player_ids)
        return np.arange(6).reshape(1, 2, 3)

    game = SimulatedGame(GameRules(), seed=0)

    _, rounds, waits = run_queue(game, match_longest_waiting, 5, np.random.default_rng(0))

    assert rounds.tolist() == [0, 1, 2, 3, 4]
    assert (waits // ROUND_SECONDS).tolist() == [0, 1, 2, 3, 4]
