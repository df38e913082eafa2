"""Builders of small match logs, and a driver that runs warehouse commands on files."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
from deltalake import DeltaTable
from polars.testing import assert_frame_equal

from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.warehouse import Warehouse


def build_time(day=0):
    return datetime(2024, 3, 1, 12, tzinfo=UTC) + timedelta(days=day)


def build_match(match_id="m1", home="ab", away="cd", winner="home", day=0, **columns):
    """Return one row per character of `home` and `away`, where `?` is an anonymous player."""
    return [
        {
            "match_id": match_id,
            "start_time": build_time(day),
            "side": side,
            "player_id": None if player == "?" else player,
            "won": side == winner,
        }
        | {
            name: value[side] if isinstance(value, dict) else value
            for name, value in columns.items()
        }
        for side, players in (("home", home), ("away", away))
        for player in players
    ]


def build_matches(days, prefix="m", **columns):
    return [row for day in days for row in build_match(f"{prefix}{day}", day=day, **columns)]


class Game:
    """A warehouse and an input directory."""

    def __init__(self, directory, uri=None, **settings):
        self.input_directory = Path(directory, "input")
        self.input_directory.mkdir(parents=True, exist_ok=True)
        self.uri = uri or str(Path(directory, "warehouse"))
        self.configure(**settings)

    def configure(self, **settings):
        self.warehouse = Warehouse(self.uri, LogSettings(**settings))

    def write_file(self, name, rows):
        path = self.input_directory / f"{name}.parquet"
        pl.DataFrame(rows, infer_schema_length=None).write_parquet(path)
        return str(path)

    def ingest_paths(self, paths, **options):
        summary = self.warehouse.stage_batches([str(path) for path in paths], **options)
        self.publish_tables()
        return summary

    def ingest_rows(self, rows, name="latest", **options):
        return self.ingest_paths([self.write_file(name, rows)], **options)

    def replay_batches(self, selection=None):
        summary = self.warehouse.load_retained_batches(selection, replay=True)
        self.publish_tables()
        return summary

    def publish_tables(self):
        for table in ("appearances", "stints"):
            self.warehouse.publish_months(table)

    def read_appearances(self, *arguments, **options):
        return self.warehouse.read_table("appearances", *arguments, **options)

    def read_version(self, version):
        """Return a past version of the appearances, as another Delta reader sees it."""
        table = DeltaTable(self.warehouse.get_table_uri("appearances"), version)
        rows = pl.DataFrame(table.to_pyarrow_table(engine="datafusion")).drop("_month")
        return rows.sort("start_time", "side", "player_id")

    def list_match_ids(self, selection=None):
        return self.read_appearances(selection)["match_id"].unique(maintain_order=True).to_list()

    def list_players(self, **constraints):
        rows = self.read_appearances().filter(pl.lit(True), **constraints)
        return "".join(sorted(rows["player_id"].fill_null("?")))

    def read_reasons(self):
        return dict(self.warehouse.read_table("rejected_records")["match_id", "reason"].rows())

    def find_batch_id(self, name):
        batches = self.warehouse.read_table("batches")
        return batches.filter(pl.col("source_path").str.contains(f"/{name}\\."))["batch_id"].item()


def assert_same_tables(game, expected):
    for table in ("appearances", "stints"):
        assert_frame_equal(game.warehouse.read_table(table), expected.warehouse.read_table(table))
    assert_frame_equal(game.warehouse.read_match_index(), expected.warehouse.read_match_index())
    assert game.warehouse.list_months() == expected.warehouse.list_months()
