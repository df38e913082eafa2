"""The Python interface: every command of the command line, on Polars frames."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from optmatch import ingestion, tables
from optmatch.queries import AnalyticsMixin
from optmatch.results import GameStatus, RunResult, collect_status, execute_iteration
from optmatch_assets.config import GameConfig
from optmatch_assets.game import Game, resolve_data_directory
from optmatch_assets.tracking.registry import Version
from optmatch_ml.champion import Champion
from optmatch_ml.graphs import build_suppression_graph, build_synergy_graph
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import read_fixtures
from optmatch_warehouse.selection import Selection
from optmatch_warehouse.storage.summaries import DeletionSummary, IngestSummary

if TYPE_CHECKING:
    import networkx as nx

    from optmatch_ml.planner.messages import Queue
    from optmatch_ml.planner.planning import Planner
    from optmatch_ml.planner.utility import PlayerUtility

type Day = date | str | None


class Client(AnalyticsMixin):
    """Operations on one game. Failures that a user can correct raise `OptMatchError`.

    `data_dir` defaults to `OPTMATCH_DATA_DIR`, else `./optmatch-data`, and `config` to
    `games/GAME.toml` in it. Date ranges are inclusive, and dates may be ISO text.
    """

    def __init__(
        self,
        data_dir: str | Path | None = None,
        game: str = "default",
        config: str | Path | None = None,
    ) -> None:
        config_path = Path(config).expanduser().resolve() if config else None
        self.game = Game(resolve_data_directory(data_dir), game, config_path)
        self._loaded: tuple[Version, Champion] | None = None
        self._planner: Planner | None = None

    @property
    def config(self) -> GameConfig:
        """The game's configuration, as it was when this client first needed it."""
        return self.game.config

    def write_configuration(self, sample: str | Path | None = None) -> Path:
        """Write a commented configuration, with a mapping for `sample`, and return its path."""
        from optmatch_warehouse.readers.proposal import propose_configuration

        path = self.game.config_path or self.game.default_config_path
        if path.exists():
            raise OptMatchError(f"{path} exists; edit it, or delete it to start again")
        text = propose_configuration(None if sample is None else str(sample))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def ingest_logs(
        self, sources: ingestion.Sources = None, *, overwrite: bool = False, dry_run: bool = False
    ) -> IngestSummary:
        """Load paths, URIs or a frame; by default the configured source."""
        return ingestion.ingest_logs(self.game, sources, overwrite, dry_run)

    def run_pipeline(
        self,
        sources: ingestion.Sources = None,
        *,
        overwrite: bool = False,
        full_refresh: bool = False,
        skip_checks: Sequence[str] = (),
    ) -> RunResult:
        """Load `sources`, or the configured source if there is one, and run one iteration."""
        with self.game.hold_lock():
            summary = ingestion.stage_new_logs(self.game, sources, overwrite)
            return execute_iteration(self.game, summary, skip_checks, full_refresh)

    def run_demo(self) -> RunResult:
        """Run the pipeline on a small simulated game. The game must hold no other matches."""
        from optmatch.demo import stage_demo_log

        with self.game.hold_lock():
            return execute_iteration(self.game, stage_demo_log(self.game))

    def backfill_logs(
        self,
        sources: ingestion.Sources = None,
        *,
        season: str | None = None,
        from_date: Day = None,
        to_date: Day = None,
        replay: bool = False,
        overwrite: bool = False,
        skip_checks: Sequence[str] = (),
    ) -> RunResult:
        """Load a range from `sources`, the configured source or retained batches; then train."""
        selection = build_selection(season, from_date, to_date)
        with self.game.hold_lock():
            summary = ingestion.stage_backfill(self.game, sources, selection, replay, overwrite)
            return execute_iteration(self.game, summary, skip_checks)

    def delete_batch(self, batch_id: str, *, dry_run: bool = False) -> DeletionSummary:
        """Delete a batch, and restore the versions of matches that it had replaced."""
        with ingestion.modify_tables(self.game, dry_run):
            return self.game.warehouse.delete_batch(batch_id, dry_run=dry_run)

    def delete_matches(
        self,
        match_ids: str | Sequence[str] = (),
        *,
        season: str | None = None,
        from_date: Day = None,
        to_date: Day = None,
        dry_run: bool = False,
    ) -> DeletionSummary:
        """Delete the matches with these ids, or those in a range."""
        selection = build_selection(season, from_date, to_date)
        if bool(match_ids) == bool(selection):
            raise OptMatchError("give either match ids, or a season or date range")
        matches = selection or ([match_ids] if isinstance(match_ids, str) else match_ids)
        with ingestion.modify_tables(self.game, dry_run):
            return self.game.warehouse.delete_matches(matches, dry_run=dry_run)

    def read_table(
        self, name: str, *, season: str | None = None, from_date: Day = None, to_date: Day = None
    ) -> pl.DataFrame:
        """Return a table that `export` prints."""
        return tables.read_table(self.game, name, build_selection(season, from_date, to_date))

    def read_synergy_graph(self, **selection: Any) -> nx.Graph[str]:
        """Return `synergy_edges` as a graph. It takes the keyword arguments of `read_table`."""
        return build_synergy_graph(self.read_table("synergy_edges", **selection))

    def read_suppression_graph(self, **selection: Any) -> nx.DiGraph[str]:
        """Return `suppression_edges` as a graph, directed from winner to loser."""
        return build_suppression_graph(self.read_table("suppression_edges", **selection))

    def get_champion_version(self) -> str:
        """Return the name of the version in service, such as `default/7`."""
        return self.game.registry.format_version(self.game.registry.get_champion().number)

    def load_champion(self) -> Champion:
        """Return the version in service. Its files are read again only after it changes."""
        version = self.game.registry.get_champion()
        if self._loaded is None or self._loaded[0] != version:
            self._loaded = version, self.game.registry.load_champion(version)
        return self._loaded[1]

    def load_planner(self) -> Planner:
        """Return the planner of the version in service."""
        from optmatch_ml.planner.planning import Planner

        champion = self.load_champion()
        if self._planner is None or self._planner.champion is not champion:
            aliases = {"player_id": self.config.aliases.players, "hero": self.config.aliases.heroes}
            self._planner = Planner(champion, self.config.queue, aliases)
        return self._planner

    def predict_matches(
        self, fixtures: pl.DataFrame | str | Path, model: str | None = None
    ) -> pl.DataFrame:
        """Return one prediction per side, from the champion or the named model."""
        source = fixtures if isinstance(fixtures, pl.DataFrame) else str(fixtures)
        return self.load_champion().predict_matches(read_fixtures(source, self.config), model)

    def plan_matches(
        self, queue: Mapping[str, Any] | Queue, player_utility: PlayerUtility | None = None
    ) -> dict[str, Any]:
        """Split a queue into fair matches, and return the plan in its JSON form."""
        return self.load_planner().plan_matches(queue, player_utility).model_dump()

    def get_status(self) -> GameStatus:
        """Return the state of the data, the last run and the champion."""
        return collect_status(self.game)

    def run_backtest(self, test_fraction: float = 0.2) -> pl.DataFrame:
        """Score every model on the last `test_fraction` of the history, and track the result."""
        from optmatch_assets.experiments import track_backtest

        return track_backtest(self.game, test_fraction)

    def reproduce_paper(
        self, paper: str, paths: Sequence[str | Path] = (), *, quick: bool = False
    ) -> dict[str, pl.DataFrame]:
        """Return the tables of the paper `optmatch` or `adsyn`, measured on the logs in `paths`."""
        from optmatch_assets.experiments import track_reproduction

        return track_reproduction(self.game, paper, [str(path) for path in paths], quick)

    def roll_back_champion(self) -> str:
        """Restore and pin the previous champion, and return its version."""
        with self.game.hold_lock():
            return self.game.registry.format_version(self.game.registry.roll_back())

    def unpin_champion(self) -> None:
        """Let the next iteration replace the champion again."""
        with self.game.hold_lock():
            self.game.registry.unpin()


def build_selection(season: str | None, from_date: Day, to_date: Day) -> Selection | None:
    """Return the selection of these arguments, or None if all are None."""
    if season is None and from_date is None and to_date is None:
        return None
    try:
        first, last = (
            date.fromisoformat(day) if isinstance(day, str) else day for day in (from_date, to_date)
        )
    except ValueError as error:
        raise OptMatchError(f"a date must have the form YYYY-MM-DD: {error}") from None
    return Selection(first, last, None if season is None else str(season))
