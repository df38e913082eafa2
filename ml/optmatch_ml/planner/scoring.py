"""The champion's ratings and predictions, in the planner's array form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.champion import Champion
from optmatch_ml.matches import MISSING, Matches

if TYPE_CHECKING:
    from optmatch_ml.skill.model import SkillFilter

type Aliases = Mapping[str, Mapping[str, Sequence[str]]]
"""For the columns `player_id` and `hero`, the other spellings of each id."""

MIN_SKILL_RANGE = 0.25
"""In logit units. Where skills differ by less, their spread has no effect on a match."""


@dataclass(frozen=True)
class PlayerInputs:
    """The model inputs of one queue: (player,) arrays, and a code per context column."""

    player: Array
    hero: Array
    party_size: Array
    context: dict[str, int]


class Scorer:
    """One champion, with the lookups that every request shares."""

    def __init__(self, champion: Champion, aliases: Aliases | None = None) -> None:
        self.champion = champion
        models = champion.models
        self._codes = {
            name: {value: code for code, value in enumerate(models.vocabulary.ids[name].to_list())}
            for name in ("player_id", "hero", "mode", "map")
        }
        for name, spellings_by_id in (aliases or {}).items():
            codes = self._codes[name]
            for value in spellings_by_id.keys() & codes.keys():
                codes |= dict.fromkeys(spellings_by_id[value], codes[value])
        player_codes = np.arange(models.vocabulary.cardinalities["player"])
        skill_filter = cast("SkillFilter", models.components["skill-filter"])
        # The state's time, not the clock's, so that the same queue gives the same plan.
        self.ratings = skill_filter.rate_players(player_codes, models.state_time_days)
        self.own_skill = (self.ratings.skill - self.ratings.hero_effect).astype(np.float64)
        order = np.argsort(self.own_skill)
        activity = np.cumsum(self.ratings.match_count[order], dtype=np.float64)
        self._skill_steps = np.diff(self.own_skill[order])
        self._skill_quantiles = activity[:-1] / max(activity[-1], 1.0)
        self._skill_ranges: dict[int, float] = {}

    def encode_ids(self, name: str, values: Sequence[str | None]) -> Array:
        """Return the code of each value: `MISSING` for None, the last code for an unseen id."""
        codes, unseen = self._codes[name], len(self.champion.models.vocabulary.ids[name])
        return np.array(
            [MISSING if value is None else codes.get(value, unseen) for value in values], np.int64
        )

    def compute_skill_range(self, player_count: int) -> float:
        """Return the expected skill range of that many random players, weighted by activity."""
        if player_count not in self._skill_ranges:
            quantiles = self._skill_quantiles
            is_inside = 1 - quantiles**player_count - (1 - quantiles) ** player_count
            self._skill_ranges[player_count] = float(np.sum(self._skill_steps * is_inside))
        return max(self._skill_ranges[player_count], MIN_SKILL_RANGE)

    def predict_rosters(self, player_inputs: PlayerInputs, rosters: Array) -> tuple[Array, Array]:
        """Return the first team's win and loss probabilities for (match, 2 * team size) rosters."""
        models, model_name = self.champion.models, self.champion.model_name
        layout = models.vocabulary.layout
        shape, rows = (len(rosters), 2, rosters.shape[1] // 2), rosters.ravel()
        player = player_inputs.player[rows] if layout.has_players else np.full(len(rows), MISSING)
        matches = Matches.build_unplayed(
            models.vocabulary.cardinalities, layout, player.reshape(shape), models.state_time_days
        )
        context = {
            name: np.full(len(rosters), code) for name, code in player_inputs.context.items()
        }
        matches = replace(
            matches,
            context=matches.context | context,
            hero=player_inputs.hero[rows] if layout.has_heroes else player,
            party_size=player_inputs.party_size[rows],
        )
        outcomes = models.predict_outcomes(matches, [model_name])[model_name]
        return outcomes.win_probability, outcomes.loss_probability
