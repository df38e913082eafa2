"""A simulated basketball season, for the quick form of the AdSyn reproduction."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array, Arrays
from optmatch_warehouse.schemas import LINEUP_SEPARATOR

FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
ROSTER_SIZE = 8
LINEUP_SIZE = 5
STINTS_PER_PERIOD = 4
STINTS_PER_GAME = 4 * STINTS_PER_PERIOD
MEAN_STINT_SECONDS = 180
SECONDS_PER_SHOT = 35
SKILL_DEVIATION = 0.03  # in shooting percentage


def simulate_season(
    seed: int, team_count: int = 6, game_count: int = 150
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the appearances and stints of a league whose players have additive skills."""
    generator = np.random.default_rng(seed)
    skill = generator.normal(0, SKILL_DEVIATION, team_count * ROSTER_SIZE)
    game = np.repeat(np.arange(game_count), STINTS_PER_GAME)
    teams = generator.random((game_count, team_count)).argsort()[game, :2]  # (stint, side)
    # A Gumbel sample without replacement, in which starters are selected most often.
    priority = generator.gumbel(size=(*teams.shape, ROSTER_SIZE)) - 0.5 * np.arange(ROSTER_SIZE)
    players = teams[..., None] * ROSTER_SIZE + np.sort(priority.argsort()[..., -LINEUP_SIZE:])
    duration = generator.geometric(1 / MEAN_STINT_SECONDS, len(game))
    strength = skill[players].sum(axis=2)
    counts = _sample_events(duration, strength - strength[:, ::-1], generator)

    columns = {
        f"{side}_{name}": values[:, index].astype(np.int64 if name == "points" else np.float64)
        for index, side in enumerate(("home", "away"))
        for name, values in counts.items()
    }
    stint_index = np.arange(len(game)) % STINTS_PER_GAME
    stints = pl.DataFrame(
        {
            "match_id": [f"game-{index:05}" for index in game],
            "start_time": [
                FIRST_DAY + timedelta(days=2 * index // team_count) for index in game.tolist()
            ],
            "period_number": 1 + stint_index // STINTS_PER_PERIOD,
            "stint_number": 1 + stint_index,
            "home_lineup": _format_lineups(players[:, 0]),
            "away_lineup": _format_lineups(players[:, 1]),
            "duration_seconds": duration,
        }
        | columns
    )
    return _list_appearances(stints), stints


def _sample_events(duration: Array, advantage: Array, generator: np.random.Generator) -> Arrays:
    """Return (stint, side) event counts. The advantage changes only the shooting percentage."""
    shot_rate = np.repeat(duration[:, None] / SECONDS_PER_SHOT, 2, axis=1)
    twos, threes = generator.poisson(0.8 * shot_rate), generator.poisson(0.2 * shot_rate)
    twos_made = generator.binomial(twos, np.clip(0.48 + advantage, 0, 1))
    threes_made = generator.binomial(threes, np.clip(0.36 + advantage, 0, 1))
    misses = twos + threes - twos_made - threes_made
    offensive_rebounds = generator.binomial(misses, 0.27)
    fouls, turnovers = generator.poisson(0.25 * shot_rate), generator.poisson(0.17 * shot_rate)
    free_throws = 2 * generator.binomial(fouls[:, ::-1], 0.6)
    free_throws_made = generator.binomial(free_throws, 0.76)
    return {
        "points": 2 * twos_made + 3 * threes_made + free_throws_made,
        "fouls": fouls,
        "offensive_rebounds": offensive_rebounds,
        "defensive_rebounds": (misses - offensive_rebounds)[:, ::-1],
        "steals": generator.binomial(turnovers[:, ::-1], 0.5),
        "turnovers": turnovers,
        "assists": generator.binomial(twos_made + threes_made, 0.57),
        "blocks": generator.binomial(misses[:, ::-1], 0.11),
        "three_pointers_attempted": threes,
        "three_pointers_made": threes_made,
        "field_goals_attempted": twos + threes,
        "field_goals_made": twos_made + threes_made,
        "free_throws_attempted": free_throws,
        "free_throws_made": free_throws_made,
    }


def _format_lineups(players: Array) -> list[str]:
    return [LINEUP_SEPARATOR.join(f"player-{code:03}" for code in row) for row in players.tolist()]


def _list_appearances(stints: pl.DataFrame) -> pl.DataFrame:
    sides = [
        stints.group_by("match_id", "start_time")
        .agg(
            side=pl.lit(side),
            player_id=pl.col(f"{side}_lineup").str.split(LINEUP_SEPARATOR).explode().unique(),
            won=pl.col(f"{side}_points").sum() > pl.col(f"{opponent}_points").sum(),
            score=pl.col(f"{side}_points").sum().cast(pl.Float64),
        )
        .explode("player_id")
        for side, opponent in (("home", "away"), ("away", "home"))
    ]
    return pl.concat(sides).sort("match_id", "side", "player_id")
