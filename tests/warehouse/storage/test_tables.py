import time
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA, STINT_SCHEMA
from optmatch_warehouse.selection import Selection
from tests.warehouse.storage.logs import (
    Game,
    assert_same_tables,
    build_match,
    build_matches,
    build_time,
)

MARCH, APRIL = date(2024, 3, 1), date(2024, 4, 1)


def build_edges(*days):
    return pl.DataFrame({"date": days, "source": "a", "target": "b", "weight": 1, "match_count": 1})


def test_late_match_equals_a_full_rebuild_and_only_its_month_is_written(game, clean_game):
    game.ingest_rows(build_matches([0, 40]))
    game.warehouse.stage_batches([game.write_file("late", build_matches([5], kills=2))])
    assert game.warehouse.list_pending_months("appearances") == [MARCH]
    assert game.warehouse.publish_months("appearances") == 4
    assert game.warehouse.publish_months("appearances") == 0
    clean_game.ingest_rows(build_matches([0, 40]) + build_matches([5], kills=2))
    assert_same_tables(game, clean_game)


def test_other_delta_readers_see_the_same_rows(tmp_path):
    game = Game(tmp_path / "a b%20[é]")
    game.ingest_rows(build_matches([0, 40]))
    game.ingest_rows(build_matches([1, 40], month=2))
    table = DeltaTable(game.warehouse.get_table_uri("appearances"))
    rows = pl.DataFrame(table.to_pyarrow_table(engine="datafusion")).drop("_month")
    assert rows.sort("start_time", "side", "player_id").equals(game.read_appearances())
    assert rows.height == 12


def test_empty_results_have_the_full_schema(game):
    assert game.read_appearances().schema == APPEARANCE_SCHEMA
    assert game.warehouse.read_table("stints").schema == STINT_SCHEMA
    for name in ("batches", "rejected_records", "synergy_edges", "predictions"):
        assert game.warehouse.read_table(name).is_empty()
    assert game.warehouse.read_match_index().is_empty()
    assert game.warehouse.count_recent_rejections() == (0, 0)
    game.warehouse.prune_versions({}, 0)
    assert not Path(game.uri).exists()
    game.configure(seasons={"summer": {"from": "2024-06-01", "to": "2024-08-31"}})
    game.ingest_rows(build_matches([-730, 0], kills=1))
    for selection in (
        Selection(APRIL, APRIL),
        Selection(season="summer"),
        Selection(season="2023"),
    ):
        rows = game.read_appearances(selection)
        assert rows.is_empty()
        assert rows.schema == game.read_appearances().schema


def test_season_comes_from_the_log_then_the_configuration_then_the_year(game):
    game.configure(seasons={"spring": {"from": "2024-03-01", "to": "2024-03-31"}})
    game.ingest_rows(build_matches([0, 40]) + build_matches([1, 3], season="S1"))
    for season, expected in {"S1": ["m1", "m3"], "spring": ["m0"], "2024": ["m40"]}.items():
        assert game.list_match_ids(Selection(season=season)) == expected
    with pytest.raises(OptMatchError, match="'S2' is unknown; known seasons: 2024, S1, spring"):
        game.list_match_ids(Selection(season="S2"))
    with pytest.raises(OptMatchError, match="must not be after"):
        Selection(first=APRIL, last=MARCH)


def test_days_and_months_follow_the_time_zone(game):
    game.ingest_rows(build_match(start_time=datetime(2024, 3, 31, 20, tzinfo=UTC)))
    game.configure(time_zone="Asia/Tokyo")
    assert game.list_match_ids(Selection(APRIL, APRIL)) == ["m1"]
    game.ingest_paths([])
    assert game.warehouse.list_months() == [APRIL]
    assert game.read_appearances(months=[MARCH]).is_empty()
    assert game.read_appearances(months=[APRIL])["start_time"].dt.hour().to_list() == [5] * 4


def test_reads_open_only_the_selected_months(game):
    game.ingest_rows(build_matches([0, 40, 41]))
    for path in Path(game.uri).glob(f"tables/appearances/_month={MARCH}/*"):
        path.unlink()
    assert game.list_match_ids(Selection(first=APRIL)) == ["m40", "m41"]
    rows = game.read_appearances(start_after=build_time(40), columns=["won", "match_id"])
    assert rows.rows() == [(False, "m41"), (False, "m41"), (True, "m41"), (True, "m41")]


def test_match_index_changes_only_for_changed_matches(game):
    game.ingest_rows(build_matches([40, 1, 0]))
    before = game.warehouse.read_match_index()
    game.ingest_rows(build_matches([0]) + build_matches([1], winner="away"))
    after = game.warehouse.read_match_index()
    assert after["match_id"].to_list() == ["m0", "m1", "m40"]
    assert (after["content_hash"] != before["content_hash"]).to_list() == [False, True, False]


def test_edge_months_are_pending_until_replaced(game):
    warehouse = game.warehouse
    game.ingest_rows(build_matches([0, 40]))
    warehouse.replace_months("synergy_edges", build_edges(APRIL, MARCH), [MARCH, APRIL])
    assert warehouse.list_pending_months("synergy_edges") == []
    assert warehouse.list_pending_months("suppression_edges") == [MARCH, APRIL]
    warehouse.delete_matches(["m40"])
    assert warehouse.list_pending_months("synergy_edges") == [APRIL]
    with pytest.raises(OptMatchError, match="out of date from 2024-04"):
        warehouse.read_table("synergy_edges")
    warehouse.replace_months("synergy_edges", build_edges(APRIL).clear(), [APRIL])
    assert warehouse.read_table("synergy_edges")["date"].to_list() == [MARCH]


def test_predictions_are_replaced_by_iteration_and_old_files_are_skipped(game):
    def write_predictions(iteration, **columns):
        rows = {"match_id": [f"m{iteration}"], "start_time": build_time(iteration), "model": "elo"}
        game.warehouse.replace_predictions(pl.DataFrame(rows | columns), iteration)

    write_predictions(1, logit=0.1)
    write_predictions(2, logit=0.2)
    write_predictions(2, logit=0.3, margin=1.0)
    rows = game.warehouse.read_table("predictions")
    assert rows["iteration", "logit", "margin"].rows() == [(1, 0.1, None), (2, 0.3, 1.0)]
    for path in Path(game.uri).glob("tables/predictions/iteration=1/*"):
        path.unlink()
    assert game.warehouse.read_table("predictions", start_after=build_time(1.5)).equals(rows[1:])


def test_pruning_keeps_protected_versions_and_batches_in_use(game):
    versions = []
    for kills in range(4):
        game.ingest_rows(build_match(kills=kills), str(kills))
        versions.append(game.warehouse.get_table_version("appearances"))
    game.warehouse.delete_batch(game.find_batch_id("3"))
    game.publish_tables()
    game.warehouse.prune_versions({}, retention_days=7)
    assert game.read_version(versions[0])["kills"].to_list() == [0] * 4
    game.warehouse.prune_versions({"appearances": {versions[1]}}, retention_days=0)
    assert len(list(Path(game.uri).glob("tables/appearances/*/*.parquet"))) == 2
    assert len(list(Path(game.uri).glob("batches/*"))) == 3
    assert game.read_version(versions[1])["kills"].to_list() == [1] * 4
    with pytest.raises(Exception, match="not found"):
        game.read_version(versions[0])
    game.warehouse.delete_batch(game.find_batch_id("2"))
    game.replay_batches()
    assert game.read_appearances()["kills"].to_list() == [1] * 4


def test_ingest_alone_removes_the_ledger_copies_that_are_an_hour_old(game, monkeypatch):
    for day in range(4):
        game.ingest_rows(build_matches([day]), str(day))
    assert len(list(Path(game.uri).glob("ledger/versions/*"))) == 4
    later = time.time() + 3_601
    monkeypatch.setattr(time, "time", lambda: later)
    game.ingest_rows(build_matches([4]))
    assert len(list(Path(game.uri).glob("ledger/versions/*"))) == 2
    assert game.warehouse.read_match_index().height == 5
