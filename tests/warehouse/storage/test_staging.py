import json
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.selection import Selection
from tests.warehouse.storage.logs import assert_same_tables, build_match, build_matches

FOUR_SEASONS = build_matches([-1100, -730, -365, 0])


def list_files(game):
    return {path: path.read_bytes() for path in Path(game.uri).rglob("*") if path.is_file()}


def test_same_file_is_skipped_without_parsing_or_writing(game, monkeypatch):
    game.ingest_rows(build_matches([0, 1]))
    files = list_files(game)
    monkeypatch.delattr("optmatch_warehouse.readers.batches._BatchReader")
    summary = game.ingest_rows(build_matches([0, 1]), "copy")
    assert (summary.added_count, summary.skipped_count, summary.readable_batch_count) == (0, 2, 1)
    assert list_files(game) == files


def test_rolling_export_removes_nothing(game):
    for day in range(3):
        game.ingest_rows(build_matches([day, day + 1]))
    assert game.list_match_ids() == ["m0", "m1", "m2", "m3"]
    batches = game.warehouse.read_table("batches")
    assert batches["added_count", "skipped_count", "match_count"].rows() == [
        (2, 0, 2),
        (1, 1, 2),
        (1, 1, 2),
    ]


def test_frame_is_a_batch(game):
    frame = pl.DataFrame(build_match())
    assert game.warehouse.stage_batches(frame).added_count == 1
    assert game.warehouse.stage_batches(frame).skipped_count == 1


def test_dry_run_reports_and_writes_nothing(game):
    game.write_file("home", build_match(away=""))
    game.write_file("away", build_match(home="") + build_match("invalid", won=True))
    summary = game.warehouse.stage_batches([str(game.input_directory)], dry_run=True)
    assert (summary.added_count, summary.merged_count, summary.rejected_count) == (1, 1, 1)
    assert not Path(game.uri).exists()


def test_unreadable_files_are_rejected_by_name(game):
    game.configure(limits={"max_file_bytes": 20_000})
    game.write_file("good", build_match())
    contents = {"a.parquet": b"PAR1", "b.parquet": b"PAR1", "large.csv": b"x" * 20_001}
    for name, content in contents.items():
        (game.input_directory / name).write_bytes(content)
    for _ in range(2):
        summary = game.ingest_paths([game.input_directory])
        assert (summary.readable_batch_count, summary.unreadable_batch_count) == (1, 3)
        for records in (summary.rejected, game.warehouse.read_table("rejected_records")):
            assert [Path(path).name for path in records["source_path"]] == list(contents)
    assert game.list_match_ids() == ["m1"]


def test_file_name_that_is_not_utf8_loads(game):
    (game.input_directory / "caf\udce9.csv").write_text(pl.DataFrame(build_match()).write_csv())
    assert game.ingest_paths([game.input_directory]).added_count == 1


def test_rejected_file_is_parsed_again_after_the_settings_change(game):
    game.configure(limits={"max_side_size": 2})
    rows = build_match("small") + build_match("large", home="abx")
    game.ingest_rows(rows)
    game.configure()
    summary = game.ingest_rows(rows)
    assert (summary.added_count, summary.skipped_count) == (1, 1)
    assert game.read_reasons() == {}
    assert game.read_appearances().height == 9


def test_four_seasons_load_one_at_a_time(game, clean_game):
    path = game.write_file("all", FOUR_SEASONS)
    for season in ("2022", "2024"):
        assert game.ingest_paths([path], selection=Selection(season=season)).added_count == 1
    Path(path).unlink()
    assert game.warehouse.load_retained_batches(Selection(season="2021")).added_count == 1
    summary = game.warehouse.load_retained_batches(Selection(first=date(2022, 1, 1)))
    assert (summary.added_count, summary.skipped_count) == (1, 2)
    clean_game.ingest_rows(FOUR_SEASONS)
    assert_same_tables(game, clean_game)
    game.replay_batches()
    assert_same_tables(game, clean_game)


def test_unknown_season_lists_those_of_the_source_and_stores_nothing(game):
    with pytest.raises(OptMatchError, match="known seasons: 2021, 2022, 2023, 2024"):
        game.ingest_rows(FOUR_SEASONS, selection=Selection(season="1999"))
    assert game.warehouse.read_table("batches").is_empty()


def test_old_season_and_scheduled_matches_are_not_rejections(game):
    game.ingest_rows(build_matches([0]) + build_match("invalid", won=True))
    game.ingest_rows(build_matches([-4000, -3999]) + build_matches([5, 6, 7], won=None))
    assert game.warehouse.count_recent_rejections() == (0, 2)


def test_replay_applies_aliases_and_keeps_corrections(game, clean_game):
    aliases = {"players": {"a": ["x"]}}
    clean_game.configure(aliases=aliases)
    for target in (game, clean_game):
        target.ingest_rows(build_matches([0, 40], home="xb") + build_match("m2", "ab", "cd"))
        target.ingest_rows(build_matches([0], home="xb", winner="away"))
    game.configure(aliases=aliases)
    game.replay_batches(Selection(first=date(2024, 4, 1)))
    assert (game.list_players(match_id="m0"), game.list_players(match_id="m40")) == ("bcdx", "abcd")
    summary = game.replay_batches()
    assert (summary.added_count, summary.replaced_count, summary.skipped_count) == (0, 2, 2)
    assert_same_tables(game, clean_game)


def test_replay_of_a_corrected_mapping_equals_a_clean_load(game, clean_game):
    rows = build_matches([0, 1], league="north") + build_match("m0", "wx", "yz", league="south")
    game.ingest_rows(rows)
    mapping = {"columns": {"match_id": {"columns": ["league", "match_id"]}}}
    for target in (game, clean_game):
        target.configure(mapping=mapping)
    game.replay_batches()
    clean_game.ingest_rows(rows)
    assert game.list_match_ids() == ["north-m0", "south-m0", "north-m1"]
    assert game.read_reasons() == {}
    assert_same_tables(game, clean_game)


def test_replay_keeps_the_matches_of_a_batch_that_became_unreadable(game):
    game.ingest_rows(build_match())
    batch_path = Path(game.uri, "batches", game.find_batch_id("latest"))
    batch_path.write_bytes(b"PAR1")
    summary = game.replay_batches()
    assert (summary.unreadable_batch_count, summary.rejected_count) == (1, 1)
    assert game.list_match_ids() == ["m1"]


def test_progress_counts_batches(game):
    paths = [game.write_file(str(day), build_matches([day])) for day in range(3)]
    calls = []
    game.ingest_paths(paths, report_progress=lambda *counts: calls.append(counts))
    assert calls == [(1, 3), (2, 3), (3, 3)]
    assert game.warehouse.get_table_version("appearances") == 0


def test_newer_format_version_is_an_error(game):
    game.ingest_rows(build_match())
    path = Path(game.uri, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(OptMatchError, match=r"format version 99.*upgrade"):
        game.read_appearances()
