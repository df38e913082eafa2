"""What queries know about players and heroes. It is stored with each model version."""

import difflib
from dataclasses import dataclass
from typing import Self

import polars as pl

from optmatch_ml.matches import MemberKind
from optmatch_ml.persistence import load_frame, save_frame
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.file_io import read_file, write_file
from optmatch_warehouse.schemas import StrictModel

MIN_ROLE_SHARE = 0.1
UNIQUE_ROLE_SHARE = 0.9
SUGGESTION_COUNT = 5
MAX_CANDIDATE_COUNT = 2_000


class SideShape(StrictModel):
    """The usual composition of a side."""

    size: int
    has_unique_roles: bool


@dataclass(frozen=True)
class Catalog:
    """One row per id. Both frames have `id, name, role, skill, standard_deviation, match_count`.

    Players also have `team, last_played`, and heroes `roles`: all that they are often played in.
    A frame is empty if the game has no such ids.
    """

    players: pl.DataFrame
    heroes: pl.DataFrame
    side_shape: SideShape

    @classmethod
    def read(cls, uri: str) -> Self:
        """Read the catalog in the directory `uri`."""
        side_shape = SideShape.model_validate_json(read_file(f"{uri}/side_shape.json"))
        return cls(load_frame(uri, "players"), load_frame(uri, "heroes"), side_shape)

    def write(self, uri: str) -> None:
        """Write the catalog in the directory `uri`."""
        save_frame(uri, "players", self.players)
        save_frame(uri, "heroes", self.heroes)
        write_file(f"{uri}/side_shape.json", self.side_shape.model_dump_json().encode())

    @property
    def member_kind(self) -> MemberKind:
        """What identifies a member of a side."""
        return "player" if len(self.players) else "hero"

    def get_entries(self, kind: MemberKind) -> pl.DataFrame:
        """Return `players` or `heroes`."""
        return self.players if kind == "player" else self.heroes

    def find_ids(self, kind: MemberKind, text: str) -> list[str]:
        """Return the id `text`, else the ids whose id or name equals it in any letter case."""
        entries = self.get_entries(kind)
        if text in entries["id"]:
            return [text]
        is_match = pl.any_horizontal(pl.col("id", "name").str.to_lowercase() == text.lower())
        return entries.filter(is_match)["id"].to_list()

    def resolve_id(self, kind: MemberKind, text: str) -> str:
        """Return the one id that `text` names. Raises `OptMatchError`, with suggestions."""
        if self.get_entries(kind).is_empty():
            raise OptMatchError(f"this game's log identifies no {kind}, got the {kind} {text!r}")
        ids = self.find_ids(kind, text)
        if len(ids) > 1:
            raise OptMatchError(f"the {kind} {text!r} is ambiguous; use one of the ids {ids[:10]}")
        if not ids:
            raise OptMatchError(self.describe_unknown(text, kind))
        return ids[0]

    def describe_unknown(self, text: str, *kinds: MemberKind) -> str:
        """Return a message that `text` is unknown, with the most similar ids and names."""
        columns = [self.get_entries(kind)[name] for kind in kinds for name in ("id", "name")]
        key, candidates = text.lower(), pl.concat(columns).drop_nulls()
        # difflib takes about 10 µs per name. Polars panics on an empty pattern.
        if key and len(candidates) > MAX_CANDIDATE_COUNT:
            bigrams = [key[index : index + 2] for index in range(max(len(key) - 1, 1))]
            shared = candidates.str.to_lowercase().str.extract_many(bigrams, overlapping=True)
            overlap = shared.list.n_unique() / (candidates.str.len_chars() + len(key))
            candidates = candidates.top_k_by(overlap, MAX_CANDIDATE_COUNT)
        names = {name.lower(): name for name in candidates}
        containing = [name for name in names if key in name] if len(key) > 2 else []
        similar = [*difflib.get_close_matches(key, names, SUGGESTION_COUNT), *containing]
        suggestions = [repr(names[name]) for name in dict.fromkeys(similar)][:SUGGESTION_COUNT]
        hint = f"; did you mean {', '.join(suggestions)}?" if suggestions else ""
        return f"unknown {' or '.join(kinds)} {text!r}{hint}"


def build_catalog(
    appearances: pl.DataFrame,
    player_ratings: pl.DataFrame,
    hero_ratings: pl.DataFrame,
    previous: Catalog | None,
) -> Catalog:
    """Describe the rated ids from `appearances` in time order, or else as `previous` did.

    Both rating frames have `id, skill, standard_deviation, match_count`.
    """
    players = appearances.group_by(id="player_id").agg(
        name=pl.col("player_name").drop_nulls().last(),
        team=pl.col("team").drop_nulls().last(),
        last_played=pl.col("start_time").last().dt.date(),
    )
    players = players.join(_list_roles(appearances, "player_id").drop("roles"), "id", "left")
    if previous:
        absent = previous.players.join(players, on="id", how="anti")
        players = pl.concat([players, absent.select(players.columns)])
    heroes = hero_ratings.with_columns(name=pl.lit(None, pl.String))

    role = pl.col("role")
    sides = appearances.group_by("match_id", "side").agg(
        size=pl.len(), is_unique=(role.n_unique() == pl.len()) & role.is_not_null().all()
    )
    size, unique_share = sides.select(pl.col("size").mode().max(), pl.mean("is_unique")).row(0)
    return Catalog(
        player_ratings.join(players, on="id", how="left", maintain_order="left"),
        heroes.join(_list_roles(appearances, "hero"), on="id", how="left", maintain_order="left"),
        SideShape(size=size, has_unique_roles=unique_share >= UNIQUE_ROLE_SHARE),
    )


def _list_roles(appearances: pl.DataFrame, column: str) -> pl.DataFrame:
    is_frequent = pl.col("len") >= MIN_ROLE_SHARE * pl.col("len").sum()
    return (
        appearances.select("role", id=column)
        .drop_nulls()
        .group_by("id", "role")
        .len()
        .sort("len", "role", descending=True)
        .group_by("id")
        .agg(role=pl.col("role").first(), roles=pl.col("role").filter(is_frequent))
    )
