"""Small simulated logs and data directories for the tests of the pipeline."""

import shutil

import polars as pl

from optmatch import Client
from optmatch_ml.simulation.game import GameRules, SimulatedGame

MATCHES_PER_DAY = 20
TRAINED_DAY_COUNT = 30
LIGHT_CONFIG = """
[training]
models = ["elo"]
initial_champion = "elo"
refit_fraction = 0.2

[schedule]
retry_delay_seconds = 0
settle_seconds = 0
"""

LOG = SimulatedGame(GameRules(player_count=40), seed=0).simulate_log(60 * MATCHES_PER_DAY, 60)


def select_days(first_day, day_count=1):
    """Return the simulated matches of these days, counted from 1 January 2026."""
    return LOG.filter(
        (pl.col("start_time").dt.ordinal_day() - 1 - first_day).is_between(0, day_count - 1)
    )


FIXTURES = select_days(59).drop("won", "score", "impact")


def create_client(directory, config=LIGHT_CONFIG, game="default"):
    """Return a client whose game has this configuration text."""
    (directory / "games").mkdir(parents=True, exist_ok=True)
    (directory / "games" / f"{game}.toml").write_text(config)
    return Client(directory, game)


def copy_client(client, directory, config=LIGHT_CONFIG):
    """Return a client on a copy of the data directory of `client`."""
    shutil.copytree(client.game.data_directory, directory)
    return create_client(directory, config)


def list_parent_runs(client):
    """Return the loop's parent runs, oldest first."""
    tracking = client.game.tracking.client
    experiment = tracking.get_experiment_by_name(client.game.name)
    runs = tracking.search_runs([experiment.experiment_id], order_by=["start_time ASC"])
    return [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
