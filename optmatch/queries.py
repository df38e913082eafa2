"""The analyst's part of the Python interface: the report, and questions to the champion."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.tracking.registry import Version
from optmatch_ml.analytics import queries
from optmatch_ml.analytics.catalog import Catalog
from optmatch_ml.analytics.explanations import explain_predictions
from optmatch_ml.analytics.matchups import MatchContext, Sides, build_fixtures, build_side
from optmatch_ml.analytics.rating_history import HISTORY_NAME
from optmatch_ml.champion import Champion
from optmatch_ml.matches import MemberKind
from optmatch_ml.persistence import load_frame
from optmatch_ml.report import REPORT_FILE
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import read_fixtures
from optmatch_warehouse.readers.match_log import build_alias_map

MAX_NAME_COUNT = 500
MAX_WARNING_COUNT = 3

logger = logging.getLogger(__name__)

type Names = Sequence[str]


class AnalyticsMixin(ABC):
    """The queries of `Client`. A name is an id, an alias or a `player_name`, in any letter case.

    `team`, `opponent` and `roster` hold players, or heroes in a game whose log has no players.
    `side` is the team's label, such as `home`; by default neither side has an advantage.
    `count` limits the rows; None returns all.
    """

    game: Game

    @abstractmethod
    def load_champion(self) -> Champion:
        """Return the version in service."""

    def write_report(self, output: str | Path) -> Path:
        """Write the latest iteration's report, one HTML file, and return its path."""
        registry, path = self.game.registry, Path(output).expanduser()
        version = registry.get_champion()
        if (number := registry.get_latest_number()) != version.number:
            version = registry.get_version(number)
        with self._open_version(version) as directory:
            content = Path(directory, REPORT_FILE).read_bytes()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise OptMatchError(f"cannot write {path}: {error}") from None
        return path

    def get_leaderboard(self, count: int | None = None, min_match_count: int = 0) -> pl.DataFrame:
        """Return the players by `lower_bound`: their skill less two standard deviations."""
        return _limit_rows(queries.rank_members(self._read_catalog(), min_match_count), count)

    def get_player_history(self, player: str) -> pl.DataFrame:
        """Return a player's skill and its standard deviation over time."""
        catalog = self._read_catalog()
        player_id = self._resolve_names(catalog, "player", [player])[0]
        with self._open_version() as directory:
            history = load_frame(directory, HISTORY_NAME).filter(player_id=player_id)
        time = pl.col("time").dt.convert_time_zone(self.game.config.time_zone)
        return history.select("player_id", time, "skill", "standard_deviation", "match_count")

    def explain_matches(self, fixtures: pl.DataFrame | str | Path) -> pl.DataFrame:
        """Return each factor's part in the prediction for the first listed side of each match."""
        champion, catalog = self.load_champion(), self._read_catalog()
        source = fixtures if isinstance(fixtures, pl.DataFrame) else str(fixtures)
        rows = read_fixtures(source, self.game.config)
        log = champion.encode_fixtures(rows)
        for kind, column in queries.ID_COLUMNS.items():
            if column in rows.columns and len(known := catalog.get_entries(kind)["id"]):
                ids = rows[column].drop_nulls().unique(maintain_order=True)
                for name in ids.filter(~ids.is_in(known.implode())).head(MAX_WARNING_COUNT):
                    logger.warning("Taken as new: %s", catalog.describe_unknown(name, kind))
        return explain_predictions(champion, log, rows)

    def explain_matchup(
        self,
        team: Names,
        opponent: Names,
        *,
        heroes: Names = (),
        opponent_heroes: Names = (),
        side: str | None = None,
        mode: str | None = None,
        map_name: str | None = None,
    ) -> pl.DataFrame:
        """Return each factor's part in the prediction that `team` defeats `opponent`."""
        champion, catalog = self.load_champion(), self._read_catalog()
        sides = self._build_sides(catalog, (team, opponent), (heroes, opponent_heroes), 0)
        if not all(each.player.size for each in sides):
            raise OptMatchError("team and opponent each need at least one member")
        rows = build_fixtures(champion, *sides, MatchContext(side, mode, map_name))
        return explain_predictions(champion, champion.models.vocabulary.encode_log(rows), rows)

    def recommend_lineup(
        self,
        roster: Names,
        opponent: Names,
        size: int | None = None,
        *,
        required: Names = (),
        count: int | None = 5,
        side: str | None = None,
        mode: str | None = None,
        map_name: str | None = None,
    ) -> pl.DataFrame:
        """Return the best line-ups of `size`, by default the opponent's, that hold `required`."""
        catalog = self._read_catalog()
        roster, opponent, required = (
            self._resolve_names(catalog, catalog.member_kind, names)
            for names in (roster, opponent, required)
        )
        if not opponent:
            raise OptMatchError("opponent needs at least one member")
        roster, required = [*dict.fromkeys([*roster, *required])], [*dict.fromkeys(required)]
        if catalog.member_kind == "player":
            _check_distinct([*roster, *opponent])
        advisor = queries.Advisor(self.load_champion(), catalog, MatchContext(side, mode, map_name))
        size = len(opponent) if size is None else size
        return _limit_rows(advisor.recommend_lineups(roster, opponent, size, required), count)

    def recommend_pick(
        self,
        heroes: Names = (),
        opponent_heroes: Names = (),
        *,
        banned: Names = (),
        ban: bool = False,
        team: Names = (),
        opponent: Names = (),
        role: str | None = None,
        size: int | None = None,
        count: int | None = 10,
        side: str | None = None,
        mode: str | None = None,
        map_name: str | None = None,
    ) -> pl.DataFrame:
        """Return the team's best next picks or, with `ban`, the opponent's, which it should ban.

        `team` and `opponent` are optional, in pick order. `size` defaults to the game's usual one.
        """
        catalog = self._read_catalog()
        if catalog.heroes.is_empty():
            raise OptMatchError(f"the game {self.game.name!r} has no heroes to pick")
        size = catalog.side_shape.size if size is None else size
        if not 1 <= size <= MAX_NAME_COUNT:
            raise OptMatchError(f"size must be between 1 and {MAX_NAME_COUNT}, got {size}")
        sides = self._build_sides(catalog, (team, opponent), (heroes, opponent_heroes), size)
        advisor = queries.Advisor(self.load_champion(), catalog, MatchContext(side, mode, map_name))
        banned = self._resolve_names(catalog, "hero", banned)
        return _limit_rows(advisor.recommend_picks(*sides, banned, role, ban), count)

    def find_similar(
        self,
        name: str,
        *,
        kind: MemberKind | None = None,
        space: str | None = None,
        count: int | None = 10,
    ) -> pl.DataFrame:
        """Return the nearest heroes or players, in one embedding `space` or in both."""
        catalog = self._read_catalog()
        if kind is not None and kind not in queries.ID_COLUMNS:
            raise OptMatchError(f"kind must be 'hero' or 'player', got {kind!r}")
        kinds = [kind] if kind else [*queries.ID_COLUMNS]
        found = [each for each in kinds if catalog.find_ids(each, self._apply_alias(each, name))]
        if not found:
            raise OptMatchError(catalog.describe_unknown(name, *kinds))
        if len(found) > 1:
            raise OptMatchError(f"{name!r} is both a hero and a player; set kind to one of them")
        models = self.load_champion().models
        target = self._resolve_names(catalog, found[0], [name])[0]
        return _limit_rows(queries.find_similar(models, catalog, found[0], target, space), count)

    @contextmanager
    def _open_version(self, version: Version | None = None) -> Iterator[str]:
        """Yield the directory of a version's files, by default the champion's."""
        version = version or self.game.registry.get_champion()
        try:
            yield str(self.game.registry.fetch_files(version))
        except FileNotFoundError as error:
            raise OptMatchError(
                f"{self.game.name}/{version.number} lacks the file {error.filename}; "
                "restore it with `optmatch run --full-refresh`"
            ) from None

    def _read_catalog(self) -> Catalog:
        with self._open_version() as directory:
            return Catalog.read(directory)

    def _apply_alias(self, kind: MemberKind, name: str) -> str:
        aliases = self.game.config.aliases
        spellings = build_alias_map(aliases.players if kind == "player" else aliases.heroes)
        return spellings.get(name, name)

    def _resolve_names(self, catalog: Catalog, kind: MemberKind, names: Names) -> list[str]:
        names = [names] if isinstance(names, str) else names
        if len(names) > MAX_NAME_COUNT:
            raise OptMatchError(f"a list holds at most {MAX_NAME_COUNT} names, got {len(names)}")
        return [catalog.resolve_id(kind, self._apply_alias(kind, str(name))) for name in names]

    def _build_sides(
        self, catalog: Catalog, members: tuple[Names, Names], heroes: tuple[Names, Names], size: int
    ) -> tuple[Sides, Sides]:
        ids = [self._resolve_names(catalog, catalog.member_kind, names) for names in members]
        picks = [self._resolve_names(catalog, "hero", names) for names in heroes]
        if catalog.member_kind == "hero":
            ids, picks = [[], []], [ids[0] + picks[0], ids[1] + picks[1]]
        _check_distinct(ids[0] + ids[1])
        return build_side(ids[0], picks[0], size), build_side(ids[1], picks[1], size)


def _check_distinct(player_ids: list[str]) -> None:
    for player_id, count in Counter(player_ids).items():
        if count > 1:
            raise OptMatchError(f"the player {player_id!r} is listed {count} times")


def _limit_rows(frame: pl.DataFrame, count: int | None) -> pl.DataFrame:
    if count is not None and count < 1:
        raise OptMatchError(f"count must be at least 1, got {count}")
    return frame if count is None else frame.head(count)
