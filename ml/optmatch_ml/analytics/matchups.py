"""Hypothetical matches between named members, played just after the champion's last match."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array
from optmatch_ml.champion import Champion
from optmatch_ml.encoding import Vocabulary
from optmatch_warehouse.errors import OptMatchError

NEUTRAL_LABELS = ("(team)", "(opponent)")


@dataclass(frozen=True)
class MatchContext:
    """What is known about a match apart from its members. None means neutral or unknown."""

    side: str | None = None  # the team's label, such as `home`
    mode: str | None = None
    map: str | None = None

    def resolve_labels(self, vocabulary: Vocabulary) -> tuple[str, str]:
        """Return the team's and the opponent's side labels. Raises `OptMatchError`."""
        labels = {a: b for pair in vocabulary.layout.side_pairs for a, b in (pair, pair[::-1])}
        side = self.side and self.side.lower()
        for name, value, known in (
            ("side", side, list(labels)),
            ("mode", self.mode, vocabulary.ids["mode"].to_list()),
            ("map", self.map, vocabulary.ids["map"].to_list()),
        ):
            if value is not None and value not in known:
                raise OptMatchError(f"{name} must be one of this game's {known}, got {value!r}")
        return NEUTRAL_LABELS if side is None else (side, labels[side])


@dataclass(frozen=True)
class Sides:
    """One side of each of several matches, as (match, member) ids. None is an open slot."""

    player: Array
    hero: Array


def build_side(players: Sequence[str], heroes: Sequence[str], size: int = 0) -> Sides:
    """Return one side of at least `size` members, in which `heroes[i]` is `players[i]`'s pick."""
    ids = np.full((2, 1, max(len(players), len(heroes), size)), None, object)
    ids[0, 0, : len(players)], ids[1, 0, : len(heroes)] = players, heroes
    return Sides(*ids)


def build_fixtures(
    champion: Champion, teams: Sides, opponents: Sides, context: MatchContext
) -> pl.DataFrame:
    """Return a match log of `teams` against `opponents`. One of them may hold a single side."""
    labels = context.resolve_labels(champion.models.vocabulary)
    match_count = max(len(teams.player), len(opponents.player))
    team_size = teams.player.shape[1]
    match_size = team_size + opponents.player.shape[1]

    def list_ids(*sides: Array) -> pl.Series:
        ids = np.hstack([np.broadcast_to(side, (match_count, side.shape[1])) for side in sides])
        return pl.Series(ids.ravel().tolist(), dtype=pl.String)

    match, position = np.divmod(np.arange(match_count * match_size), match_size)
    return pl.select(
        # Padded, because encoding sorts matches by their id.
        match_id=pl.Series(match + 1).cast(pl.String).str.zfill(len(str(match_count))),
        start_time=champion.state_time,
        side=pl.Series(labels).gather(1 * (position >= team_size)),
        player_id=list_ids(teams.player, opponents.player),
        hero=list_ids(teams.hero, opponents.hero),
        mode=pl.lit(context.mode, pl.String),
        map=pl.lit(context.map, pl.String),
    )


def predict_teams(
    champion: Champion, teams: Sides, opponents: Sides, context: MatchContext
) -> Array:
    """Return the (match,) probability that `teams` defeat `opponents`."""
    models, name = champion.models, champion.model_name
    fixtures = build_fixtures(champion, teams, opponents, context)
    log = models.vocabulary.encode_log(fixtures)
    outcomes = models.predict_outcomes(log.matches, [name])[name]
    is_first = log.index["first_side"][0] == fixtures["side"][0]
    return outcomes.win_probability if is_first else outcomes.loss_probability
