"""The matchmakers that the simulation compares. Each sees only player ids and fitted models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array, grow_array
from optmatch_ml.champion import Champion
from optmatch_ml.model_set import ModelSet
from optmatch_ml.planner.planning import Planner
from optmatch_ml.planner.settings import QueueSettings
from optmatch_ml.planner.splits import list_splits

if TYPE_CHECKING:
    from optmatch_ml.baselines.elo import Elo
    from optmatch_ml.baselines.openskill import OpenSkill

type Matchmaker = Callable[[list[str], Array], Array]
"""Maps player ids and their waits, longest first, to (match, 2, team size) indices into them."""


@dataclass(frozen=True)
class Arm:
    """One arm of the A/B test: the model that it retrains, and how it forms matches with it."""

    model_name: str
    build_matchmaker: Callable[[ModelSet, int, QueueSettings], Matchmaker]


def _build_random(models: ModelSet, team_size: int, settings: QueueSettings) -> Matchmaker:
    def match_in_arrival_order(player_ids: list[str], wait_seconds: Array) -> Array:
        match_count = len(player_ids) // (2 * team_size)
        return np.arange(match_count * 2 * team_size).reshape(-1, 2, team_size)

    return match_in_arrival_order


def _sort_into_tiers(
    models: ModelSet, model_name: str, player_ids: list[str], team_size: int
) -> tuple[Array, Array]:
    """Return (tier, 2 * team size) indices and ratings. The latest arrivals are left out."""
    player_ids = player_ids[: len(player_ids) - len(player_ids) % (2 * team_size)]
    codes = models.vocabulary.encode_ids("player_id", pl.Series(player_ids, dtype=pl.String))
    all_ratings = cast("Elo | OpenSkill", models.components[model_name]).get_ratings()
    ratings = grow_array(all_ratings, models.vocabulary.cardinalities["player"])[codes]
    tiers = np.argsort(ratings, kind="stable").reshape(-1, 2 * team_size)
    return tiers, ratings[tiers]


def _build_elo_tiers(models: ModelSet, team_size: int, settings: QueueSettings) -> Matchmaker:
    snake_order = np.argsort((np.arange(2 * team_size) + 1) // 2 % 2, kind="stable")

    def draft_tiers(player_ids: list[str], wait_seconds: Array) -> Array:
        tiers, _ = _sort_into_tiers(models, "elo", player_ids, team_size)
        return tiers[:, snake_order].reshape(-1, 2, team_size)

    return draft_tiers


def _build_best_split(models: ModelSet, team_size: int, settings: QueueSettings) -> Matchmaker:
    splits = list_splits(team_size)

    def split_tiers(player_ids: list[str], wait_seconds: Array) -> Array:
        tiers, ratings = _sort_into_tiers(models, "openskill", player_ids, team_size)
        slots = splits.slot_order[np.abs(ratings @ splits.signs).argmin(axis=1)]
        return np.take_along_axis(tiers, slots, axis=1).reshape(-1, 2, team_size)

    return split_tiers


def _build_planner(
    model_name: str, strategy: str, models: ModelSet, team_size: int, settings: QueueSettings
) -> Matchmaker:
    planner = Planner(Champion(models, model_name, "simulated"), settings)

    def plan_queue(player_ids: list[str], wait_seconds: Array) -> Array:
        tickets = [
            {"ticket_id": player_id, "player_ids": [player_id], "wait_seconds": wait}
            for player_id, wait in zip(player_ids, wait_seconds.tolist(), strict=True)
        ]
        queue = {"team_size": team_size, "tickets": tickets, "strategy": strategy}
        positions = {player_id: index for index, player_id in enumerate(player_ids)}
        matched = [
            positions[player_id]
            for match in planner.plan_matches(queue).matches
            for team in match.teams
            for player_id in team
        ]
        return np.array(matched, np.int64).reshape(-1, 2, team_size)

    return plan_queue


ARMS = {
    "random": Arm("side-only", _build_random),
    "elo-tiers": Arm("elo", _build_elo_tiers),
    "openskill-best-split": Arm("openskill", _build_best_split),
    "paper": Arm("optmatch-net", partial(_build_planner, "optmatch-net", "paper")),
    "optmatch": Arm("ensemble", partial(_build_planner, "ensemble", "search")),
}
