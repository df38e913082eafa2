import tempfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from optmatch_warehouse.storage import resolution, staging
from tests.warehouse.storage.logs import (
    Game,
    assert_same_tables,
    build_match,
    build_matches,
    build_time,
)


def test_same_match_in_two_files_is_stored_once(game):
    game.ingest_rows(build_matches([0, 1]))
    summary = game.ingest_rows(build_matches([1, 2]))
    assert (summary.added_count, summary.skipped_count, summary.replaced_count) == (1, 1, 0)
    assert game.read_appearances().height == 12
    assert game.list_match_ids() == ["m0", "m1", "m2"]


@pytest.mark.parametrize(
    ("correction", "expected_winners", "expected_players"),
    [
        (build_match(winner="away"), "cd", "abcd"),
        (build_match(home="ax"), "ax", "acdx"),
        (build_match(day=40), "ab", "abcd"),
    ],
)
def test_correction_replaces_the_match_whole(game, correction, expected_winners, expected_players):
    game.ingest_rows(build_match())
    assert game.ingest_rows(correction).replaced_count == 1
    assert game.list_players(won=True) == expected_winners
    assert game.list_players() == expected_players
    assert game.warehouse.list_months() == [correction[0]["start_time"].date().replace(day=1)]


def test_values_exchanged_between_players_or_columns_are_a_correction(game):
    def build_rows(*statistics):
        rows = build_match(home="a", away="b")
        return [
            row | {"kills": k, "deaths": d} for row, (k, d) in zip(rows, statistics, strict=True)
        ]

    game.ingest_rows(build_rows((1, 2), (3, 4)))
    assert game.ingest_rows(build_rows((3, 2), (1, 4))).replaced_count == 1
    assert game.ingest_rows(build_rows((2, 3), (1, 4))).replaced_count == 1


def test_backfill_keeps_the_correction_and_overwrite_does_not(game):
    game.ingest_rows(build_match(winner="away"), "correction")
    summary = game.ingest_rows(build_match(), "archive", on_conflict="keep")
    assert summary.conflicts["match_id"].to_list() == ["m1"]
    assert game.list_players(won=True) == "cd"
    assert game.ingest_rows(build_match(), "archive", on_conflict="overwrite").replaced_count == 1
    assert game.list_players(won=True) == "ab"


def test_later_updated_at_wins_unless_overwritten(game):
    game.ingest_rows(build_match(updated_at=build_time(1)))
    newer = build_match(winner="away", updated_at=build_time(3))
    assert game.ingest_rows(newer, on_conflict="keep").replaced_count == 1
    older = build_match(home="ax", updated_at=build_time(2))
    assert game.ingest_rows(older).skipped_count == 1
    assert game.list_players(won=True) == "cd"
    game.ingest_rows(older, on_conflict="overwrite")
    assert game.list_players(won=True) == "ax"


@pytest.mark.parametrize("first_rows", [[0, 1], [0, 2], [3]])
def test_split_match_is_merged_across_commands(game, clean_game, first_rows):
    rows = build_match(won=None, score={"home": 3, "away": 1})
    game.ingest_rows([rows[index] for index in first_rows])
    summary = game.ingest_rows([row for index, row in enumerate(rows) if index not in first_rows])
    assert (summary.merged_count, summary.rejected_count) == (1, 0)
    assert game.read_reasons() == {}
    clean_game.ingest_rows(rows)
    assert_same_tables(game, clean_game)


def test_overlapping_parts_are_merged(game):
    game.ingest_rows(build_match(away="c"))
    game.ingest_rows(build_match(home=""))
    assert game.list_players() == "abcd"


@pytest.mark.parametrize(
    "part",
    [
        build_match(home="a", away="c"),
        build_match(away=""),
        build_match(away="", winner="away", updated_at=build_time(9)),
    ],
)
def test_partial_match_never_replaces_a_complete_one(game, part):
    game.ingest_rows(build_match(updated_at=build_time(1)))
    game.ingest_rows(part)
    assert (game.list_players(), game.list_players(won=True)) == ("abcd", "ab")


def test_number_of_equal_anonymous_rows_distinguishes_versions(game):
    game.ingest_rows(build_match(home="a??", away="b?"))
    assert game.ingest_rows(build_match(home="a?", away="b?")).skipped_count == 1
    assert game.ingest_rows(build_match(home="a??", away="b??")).merged_count == 1
    assert game.list_players() == "????ab"


def test_correction_split_across_files_replaces_the_match(game):
    game.ingest_rows(build_match(kills=1))
    unchanged = game.write_file("part-0", build_match(home="a", away="c", kills=1))
    changed = game.write_file("part-1", build_match(home="b", away="d", kills=2))
    assert game.ingest_paths([unchanged, changed]).replaced_count == 1
    assert (game.list_players(kills=1), game.list_players(kills=2)) == ("ac", "bd")


@pytest.mark.parametrize("on_conflict", ["replace", "keep"])
@pytest.mark.parametrize("chunk_batch_count", [1, 10])
def test_files_of_one_command_are_ordered_by_identified_players_then_path(
    game, monkeypatch, on_conflict, chunk_batch_count
):
    monkeypatch.setattr(staging, "CHUNK_BATCH_COUNT", chunk_batch_count)
    heroes = {"home": "mage", "away": "tank"}
    game.write_file("1", build_match(home="a", away="b", hero=heroes, kills=1))
    game.write_file("2", build_match(home="a", away="b", hero=heroes, kills=2))
    game.write_file("3", build_match(home="?", away="?", hero=heroes, kills=3))
    summary = game.ingest_paths([game.input_directory], on_conflict=on_conflict)
    assert game.read_appearances()["kills"].to_list() == [2, 2]
    assert (summary.added_count, summary.conflict_count) == (1, 2)


def test_reused_id_is_rejected(game):
    game.ingest_rows(build_match())
    summary = game.ingest_rows(build_match(home="wx", away="yz", day=200))
    assert "composite id" in summary.rejected["reason"].item()
    assert game.list_players() == "abcd"


@st.composite
def draw_batches(draw):
    """Return shuffled files with revisions, duplicates and parts, and the final rows."""
    files, final_rows = [[] for _ in range(4)], []
    for match_number in range(draw(st.integers(1, 6))):
        # Each file holds one revision of a match.
        unused_files = draw(st.permutations(files))
        for revision in range(draw(st.integers(1, 2))):
            rows = build_match(
                f"m{match_number}",
                home=draw(st.sampled_from(["ab", "ax", "abx"])),
                day=30 * match_number + draw(st.sampled_from([0, 1, 45])),
                won=None,
                score={"home": draw(st.integers(0, 2)), "away": 1},
                updated_at=build_time(300 + revision),
            )
            shuffled = draw(st.permutations(rows))
            split = draw(st.integers(1, len(rows)))
            unused_files.pop().extend(shuffled[:split])
            unused_files.pop().extend(shuffled[split:] or shuffled[: draw(st.integers(0, split))])
        final_rows += rows
    files = [rows for rows in files if rows]
    return draw(st.permutations([*files, files[0]])), final_rows


@settings(max_examples=12)
@given(draw_batches(), st.data())
def test_any_order_of_batches_equals_a_clean_load(batches, data):
    files, final_rows = batches
    with tempfile.TemporaryDirectory() as directory:
        game, clean_game = Game(f"{directory}/game"), Game(f"{directory}/clean")
        paths = [game.write_file(str(index), rows) for index, rows in enumerate(files)]
        while paths:
            file_count = data.draw(st.integers(1, 2))
            on_conflict = data.draw(st.sampled_from(["replace", "keep"]))
            game.warehouse.stage_batches(paths[:file_count], on_conflict=on_conflict)
            paths = paths[file_count:]
            if data.draw(st.booleans()):
                game.publish_tables()
        clean_game.ingest_rows(final_rows)
        assert_same_tables(game, clean_game)
        game.publish_tables()
        assert_same_tables(game, clean_game)


def test_resolution_without_rows_equals_the_version_rules(game, clean_game, monkeypatch):
    def build_file(file_index):
        return [
            row
            for number in range(27)
            for revision in [number // 3**file_index % 3]
            for row in build_match(f"m{number}", kills=revision, updated_at=build_time(revision))
        ] + build_match("undated", kills=0)

    def ingest_files(target):
        paths = [target.write_file(str(index), build_file(index)) for index in range(3)]
        target.ingest_paths(paths[:1])
        target.ingest_paths(paths[1:])
        return target.warehouse.read_table("batches").select(
            pl.col("added_count", "replaced_count", "skipped_count", "conflict_count")
        )

    counts = ingest_files(game)
    monkeypatch.setattr(resolution, "_build_is_ordered", lambda: pl.col("match_id").is_null())
    assert_frame_equal(counts, ingest_files(clean_game))
    assert_same_tables(game, clean_game)
