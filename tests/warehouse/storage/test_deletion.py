from datetime import date

import pytest

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.selection import Selection
from tests.warehouse.storage.logs import assert_same_tables, build_match, build_matches


def test_deleted_batch_leaves_the_tables_of_a_load_without_it(game, clean_game):
    clean_game.ingest_rows(build_matches([0, 1]), "first")
    game.ingest_rows(build_matches([0, 1]), "first")
    wrong_rows = build_matches([1, 2, 50], winner="away", kills=1) + build_match("x", won=True)
    game.ingest_rows(wrong_rows, "wrong")
    for target in (game, clean_game):
        target.ingest_rows(build_matches([2]), "third", on_conflict="keep")
    prefix = game.find_batch_id("wrong")[:8]

    preview = game.warehouse.delete_batch(prefix, dry_run=True)
    assert "m50" in game.list_match_ids()
    summary = game.warehouse.delete_batch(prefix)
    assert summary.removed["match_id"].to_list() == preview.removed["match_id"].to_list() == ["m50"]
    assert summary.restored["match_id"].to_list() == ["m1", "m2"]
    game.publish_tables()
    assert_same_tables(game, clean_game)
    version = game.warehouse.get_table_version("appearances")
    assert game.read_version(version).equals(clean_game.read_appearances())
    assert game.read_reasons() == {}
    assert game.warehouse.read_table("batches").height == 2
    assert game.warehouse.delete_batch(prefix).removed.is_empty()


def test_deleted_batch_and_match_stay_deleted_until_named_with_overwrite(game):
    game.ingest_rows(build_matches([0, 1]), "first")
    game.ingest_rows(build_matches([2]), "second")
    game.warehouse.delete_batch(game.find_batch_id("second"))
    game.warehouse.delete_matches(["m1"])
    assert game.ingest_paths([game.input_directory]).deleted_batch_count == 1
    assert game.list_match_ids() == ["m0"]
    assert game.replay_batches().deleted_count == 1
    assert game.list_match_ids() == ["m0"]
    game.ingest_paths([game.input_directory], on_conflict="overwrite")
    assert game.list_match_ids() == ["m0"]
    game.ingest_paths(game.input_directory.iterdir(), on_conflict="overwrite")
    game.replay_batches()
    assert game.list_match_ids() == ["m0", "m1", "m2"]


def test_deleted_week_loads_from_a_corrected_export(game):
    game.ingest_rows(build_matches(range(10)), "original")
    summary = game.warehouse.delete_matches(Selection(date(2024, 3, 2), date(2024, 3, 8)))
    assert summary.removed.height == 7
    assert game.list_match_ids() == ["m0", "m8", "m9"]
    game.write_file("corrected", build_matches(range(1, 7), winner="away"))
    assert game.ingest_paths([game.input_directory]).added_count == 6
    game.replay_batches()
    assert game.list_players(match_id="m1", won=True) == "cd"
    assert "m7" not in game.list_match_ids()


def test_deleting_one_part_rejects_the_other(game):
    game.ingest_rows(build_match(away=""), "home")
    game.ingest_rows(build_match(home=""), "away")
    game.warehouse.delete_batch(game.find_batch_id("away"))
    game.publish_tables()
    assert game.list_match_ids() == []
    assert "one side only" in game.read_reasons()["m1"]


def test_unknown_ids_and_an_unbounded_range_are_errors(game):
    game.ingest_rows(build_match())
    with pytest.raises(OptMatchError, match="match_id typo"):
        game.warehouse.delete_matches(["m1", "typo"])
    with pytest.raises(OptMatchError, match="requires match ids"):
        game.warehouse.delete_matches(Selection())
    for prefix in ("", "xyz"):
        with pytest.raises(OptMatchError, match="no batch"):
            game.warehouse.delete_batch(prefix)
    assert game.list_match_ids() == ["m1"]


def test_ambiguous_prefix_is_an_error(game):
    game.ingest_paths([game.write_file(str(day), build_matches([day])) for day in range(17)])
    initials = game.warehouse.read_table("batches")["batch_id"].str.head(1)
    with pytest.raises(OptMatchError, match="ambiguous"):
        game.warehouse.delete_batch(initials.mode()[0])
