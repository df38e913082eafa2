"""A simulated team game. Its ground truth is available to tests and hidden from models."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array

FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
SIDE_LABELS = ("blue", "red")
BASE_SCORE = 30.0
POINTS_PER_UNIT = 4.0


@dataclass(frozen=True)
class GameRules:
    """Sizes, and effect scales in units of the match noise's standard deviation."""

    team_size: int = 3
    player_count: int = 300
    hero_count: int = 20
    class_count: int = 4
    skill_scale: float = 0.4
    hero_scale: float = 0.1
    synergy_scale: float = 0.4
    counter_scale: float = 0.2
    side_advantage: float = 0.1
    statistic_noise: float = 0.8


class SimulatedGame:
    """Players with a skill and favourite heroes, and heroes in classes.

    Two team-mates of one class weaken their side, and neighboring classes pair up (0 with 1, 2
    with 3) to strengthen it. Each class counters the next one, in a cycle.
    """

    def __init__(self, rules: GameRules, seed: int) -> None:
        self.rules = rules
        self.generator = generator = np.random.default_rng(seed)
        self.player_ids = np.array([f"player-{index}" for index in range(rules.player_count)])
        self.hero_ids = np.array([f"hero-{index}" for index in range(rules.hero_count)])
        self.skill = generator.normal(0, rules.skill_scale, rules.player_count)
        self.hero_strength = generator.normal(0, rules.hero_scale, rules.hero_count)
        self.hero_class = np.arange(rules.hero_count) % rules.class_count
        first, second = self.hero_class[:, None], self.hero_class[None, :]
        # (hero, hero): symmetric for team-mates, antisymmetric for opponents
        self.synergy = rules.synergy_scale * (((first ^ 1) == second) - 1.0 * (first == second))
        counters = 1.0 * ((first + 1) % rules.class_count == second)
        self.counter = rules.counter_scale * (counters - counters.T)
        # (player, hero): most players have two or three favourites
        concentration = np.full(rules.hero_count, 2 / rules.hero_count)
        self.pick_rate = generator.dirichlet(concentration, rules.player_count)

    def sample_heroes(self, players: Array) -> Array:
        """Return a hero for each entry of `players`, from that player's pick distribution."""
        cumulative = np.cumsum(self.pick_rate, axis=1) + np.arange(len(self.skill))[:, None]
        draws = players + self.generator.uniform(1e-9, 1 - 1e-9, players.shape)
        heroes: Array = np.searchsorted(cumulative.ravel(), draws) - players * self.rules.hero_count
        return heroes

    def compute_advantage(self, players: Array, heroes: Array) -> Array:
        """Return the true strength of side 0 less side 1, for (match, 2, team size) arrays."""
        first, second = np.triu_indices(players.shape[2], 1)
        strength = (self.skill[players] + self.hero_strength[heroes]).sum(axis=2)
        strength += self.synergy[heroes[:, :, first], heroes[:, :, second]].sum(axis=2)
        counter = self.counter[heroes[:, 0, :, None], heroes[:, 1, None, :]].sum(axis=(1, 2))
        advantage: Array = strength[:, 0] - strength[:, 1] + counter + self.rules.side_advantage
        return advantage

    def sample_rosters(self, match_count: int) -> Array:
        """Return (match, 2, team size) random players, distinct within each match."""
        shape = (match_count, 2 * self.rules.team_size)
        # Sorted draws plus their ranks are distinct.
        draws = self.generator.integers(self.rules.player_count - shape[1] + 1, size=shape)
        players = self.generator.permuted(np.sort(draws) + np.arange(shape[1]), axis=1)
        return players.reshape(match_count, 2, self.rules.team_size)

    def play_matches(self, players: Array, heroes: Array, time_days: Array) -> pl.DataFrame:
        """Return the match log of these rosters, played `time_days` after the first day."""
        match_count, _, team_size = players.shape
        performance = self.compute_advantage(players, heroes)
        performance += self.generator.normal(size=match_count)
        gap = np.ceil(POINTS_PER_UNIT * np.abs(performance))
        won = np.column_stack([performance > 0, performance <= 0])
        score = np.maximum(BASE_SCORE + np.ceil(gap / 2)[:, None] - gap[:, None] * ~won, 0)
        noise = self.generator.normal(0, self.rules.statistic_noise, players.shape)
        seconds = (FIRST_DAY.timestamp() + time_days * 86_400).astype(np.int64)
        match_index = np.repeat(np.arange(match_count), 2 * team_size)
        return pl.DataFrame(
            {
                "match_id": match_index,
                "start_time": pl.Series(seconds[match_index] * 10**6, dtype=pl.Datetime("us", UTC)),
                "side": pl.Series(SIDE_LABELS)[np.arange(players.size) // team_size % 2],
                "player_id": pl.Series(self.player_ids)[players.ravel()],
                "hero": pl.Series(self.hero_ids)[heroes.ravel()],
                "won": np.repeat(won.ravel(), team_size),
                "score": np.repeat(score.ravel(), team_size),
                "impact": np.round(50 + 10 * (self.skill[players] + noise), 1).ravel(),
            }
        ).with_columns(match_id=pl.format("{}-{}", pl.col("start_time").dt.epoch("s"), "match_id"))

    def simulate_log(self, match_count: int, day_count: int, first_day: int = 0) -> pl.DataFrame:
        """Return a match log of random rosters, spread evenly over `day_count` days."""
        players = self.sample_rosters(match_count)
        time_days = first_day + np.arange(match_count) * day_count / match_count
        return self.play_matches(players, self.sample_heroes(players), time_days)
