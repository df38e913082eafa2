"""Questions about players and heroes that the champion answers. Arguments are resolved ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.analytics.catalog import Catalog
from optmatch_ml.analytics.lineups import search_lineups
from optmatch_ml.analytics.matchups import MatchContext, Sides, build_side, predict_teams
from optmatch_ml.arrays import Array
from optmatch_ml.champion import Champion
from optmatch_ml.embeddings.hero_embeddings import SPACES
from optmatch_ml.matches import MemberKind
from optmatch_ml.model_set import ModelSet
from optmatch_ml.model_tables import build_model_table
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import LINEUP_SEPARATOR

RATING_DEVIATIONS = 2.0
ID_COLUMNS: dict[MemberKind, str] = {"hero": "hero", "player": "player_id"}


def rank_members(catalog: Catalog, min_match_count: int = 0) -> pl.DataFrame:
    """Return the players, or a draft log's heroes, by skill less two standard deviations."""
    kind = catalog.member_kind
    ranked = (
        catalog.get_entries(kind)
        .filter(pl.col("match_count") >= min_match_count)
        .with_columns(
            lower_bound=pl.col("skill") - RATING_DEVIATIONS * pl.col("standard_deviation")
        )
        .sort("lower_bound", "id", descending=[True, False])
        .with_row_index("rank", offset=1)
    )
    return label_entries(
        ranked, kind, "skill", "standard_deviation", "lower_bound", "match_count"
    ).insert_column(0, ranked["rank"].cast(pl.Int64))


def label_entries(entries: pl.DataFrame, kind: MemberKind, *columns: str) -> pl.DataFrame:
    """Return the descriptive columns of catalog rows under their public names, then `columns`."""
    if kind == "hero":
        return entries.select(pl.col("id").alias("hero"), "role", *columns)
    labels = pl.col("id").alias("player_id"), pl.col("name").alias("player_name"), "team", "role"
    return entries.select(*labels, *columns, "last_played")


def find_similar(
    models: ModelSet, catalog: Catalog, kind: MemberKind, target: str, space: str | None
) -> pl.DataFrame:
    """Return the other ids by their cosine similarity to `target`, averaged over the spaces."""
    if space is not None and space not in SPACES:
        raise OptMatchError(f"space must be one of {list(SPACES)}, got {space!r}")
    table = build_model_table(models, "hero_embeddings" if kind == "hero" else "player_vectors")
    ids, spaces = table.to_series(0).alias("id"), [space] if space else SPACES
    # (space, id, dimension)
    vectors = np.stack([table.select(f"^{name}_\\d+$").to_numpy() for name in spaces])
    index, norms = ids.index_of(target), np.linalg.norm(vectors, axis=2)
    is_embedded = norms.any(axis=0)
    if index is None or not is_embedded[index]:
        raise OptMatchError(f"the {kind} {target!r} has too few matches to have an embedding yet")
    cosines = np.matvec(vectors, vectors[:, index]) / np.maximum(norms * norms[:, [index]], 1e-12)
    similar = pl.DataFrame({"id": ids, "similarity": np.mean(cosines, axis=0, dtype=np.float64)})
    similar = (
        similar.filter(is_embedded)
        .filter(pl.col("id") != target)
        .join(catalog.get_entries(kind), on="id")
        .sort("similarity", "id", descending=[True, False])
    )
    return label_entries(similar, kind, "similarity", "skill", "match_count")


@dataclass(frozen=True)
class Advisor:
    """Recommends choices against one opponent."""

    champion: Champion
    catalog: Catalog
    context: MatchContext

    def recommend_lineups(
        self, roster: Sequence[str], opponent: Sequence[str], size: int, required: Sequence[str]
    ) -> pl.DataFrame:
        """Return line-ups of `size` from `roster`, which includes `required`, best first."""
        if not max(len(required), 1) <= size <= len(roster):
            raise OptMatchError(
                f"size must be between {max(len(required), 1)} and the roster's {len(roster)} "
                f"members, got {size}"
            )
        kind, ids = self.catalog.member_kind, np.array(roster, object)
        entries = pl.DataFrame({"id": roster}).join(
            self.catalog.get_entries(kind), on="id", maintain_order="left"
        )
        role = np.arange(len(roster))
        if kind == "player" and self.catalog.side_shape.has_unique_roles:
            role = entries["role"].rank("dense").fill_null(pl.Series(-1 - role)).to_numpy()
        opposing_side = build_side(opponent, ()) if kind == "player" else build_side((), opponent)

        def predict_lineups(indices: Array) -> Array:
            members, unknown = ids[indices], np.full(indices.shape, None, object)
            teams = Sides(members, unknown) if kind == "player" else Sides(unknown, members)
            return predict_teams(self.champion, teams, opposing_side, self.context)

        required_indices = [roster.index(member) for member in required]
        skill = entries["skill"].to_numpy()
        scores = search_lineups(predict_lineups, skill, role, required_indices, size)
        names = entries["name"].fill_null(entries["id"]).to_numpy()
        return pl.DataFrame(
            {
                "lineup": [LINEUP_SEPARATOR.join(ids[list(lineup)]) for lineup in scores],
                "names": [", ".join(names[list(lineup)]) for lineup in scores],
                "win_probability": list(scores.values()),
            }
        )

    def recommend_picks(
        self, team: Sides, opponent: Sides, banned: Sequence[str], role: str | None, is_ban: bool
    ) -> pl.DataFrame:
        """Return the available heroes, as picks for the team's first open slot, best first.

        With `is_ban` they are the opponent's picks instead, worst for the team first.
        `win_probability` is the team's after that pick, and `gain` its change.
        """
        picker, other = (opponent, team) if is_ban else (team, opponent)
        picks = picker.hero[0].tolist()
        if None not in picks:
            owner = "opponent" if is_ban else "team"
            raise OptMatchError(f"the {owner} has made all of its {len(picks)} picks")
        taken = [hero for hero in (*picks, *other.hero[0], *banned) if hero is not None]
        heroes = self._list_heroes(role).filter(~pl.col("id").is_in(taken))
        # The first candidate leaves the slot open, and is the reference for `gain`.
        candidates = Sides(
            *(np.repeat(ids, len(heroes) + 1, axis=0) for ids in (picker.player, picker.hero))
        )
        candidates.hero[1:, picks.index(None)] = heroes["id"].to_list()
        teams, opponents = (other, candidates) if is_ban else (candidates, other)
        probability = predict_teams(self.champion, teams, opponents, self.context)
        heroes = heroes.with_columns(
            win_probability=probability[1:], gain=probability[1:] - probability[0]
        ).sort("win_probability", "id", descending=[not is_ban, False])
        return label_entries(heroes, "hero", "win_probability", "gain", "match_count")

    def _list_heroes(self, role: str | None) -> pl.DataFrame:
        heroes = self.catalog.heroes
        if role is None:
            return heroes
        known = heroes["roles"].explode().drop_nulls().unique().sort().to_list()
        if role not in known:
            raise OptMatchError(f"role must be one of this game's {known}, got {role!r}")
        return heroes.filter(pl.col("roles").list.contains(role))
