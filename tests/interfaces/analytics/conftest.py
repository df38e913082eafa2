import polars as pl
import pytest

from optmatch_ml.simulation.game import GameRules, SimulatedGame
from tests.games import create_client

CONFIG = '[aliases.players]\nplayer-9 = ["Nine"]'
MARKUP = "<img src=x onerror=alert(1)></script>"
FORMULA = "=1+1"
ESCAPE_SEQUENCE = "[bold]\x1b[31mred"


@pytest.fixture(scope="session")
def simulated_game():
    return SimulatedGame(GameRules(player_count=30, hero_count=8, skill_scale=0.6), seed=1)


@pytest.fixture(scope="session")
def special_names():
    return MARKUP, FORMULA, ESCAPE_SEQUENCE


@pytest.fixture(scope="session")
def analyzed(simulated_game, tmp_path_factory):
    """Two iterations of the default models, with names that a careless viewer would evaluate."""
    names = {"player-0": MARKUP, "player-1": FORMULA, "player-2": ESCAPE_SEQUENCE}
    names |= {"player-3": "Smith, Ana", "player-4": "Twin", "player-5": "Twin"}
    index = pl.col("hero").str.strip_prefix("hero-").cast(pl.Int64)
    log = simulated_game.simulate_log(2_000, 40).with_columns(
        player_name=pl.col("player_id").replace_strict(names, default=None),
        team=pl.lit(MARKUP),
        role=pl.format("class-{}", index % 4).replace("class-3", MARKUP),
        hero=pl.col("hero").replace({"hero-6": MARKUP, "hero-7": FORMULA}),
    )
    client = create_client(tmp_path_factory.mktemp("analyzed"), CONFIG)
    is_last_day = pl.col("start_time").dt.ordinal_day() == 40
    client.run_pipeline(log.filter(~is_last_day))
    one_sided = log.head(3).with_columns(match_id=pl.lit(MARKUP))
    client.run_pipeline(pl.concat([log.filter(is_last_day), one_sided]))
    return client
