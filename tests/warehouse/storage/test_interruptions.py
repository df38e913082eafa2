import errno
import itertools
import shutil
from pathlib import Path

import pytest
from deltalake import DeltaTable

from optmatch_warehouse.errors import OptMatchError, StorageError
from optmatch_warehouse.storage import staging
from tests.warehouse.storage.logs import Game, assert_same_tables, build_match, build_matches


def interrupt_write(monkeypatch, write_index):
    """Make one write stop halfway, as a kill or a full disk does. Nothing is written after it."""
    write_bytes, counter = Path.write_bytes, itertools.count()

    def write_until_interrupted(path, content):
        if next(counter) < write_index:
            return write_bytes(path, content)
        write_bytes(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_interrupted)


def ingest_directory(game):
    game.ingest_paths([game.input_directory])


def delete_match(game):
    game.warehouse.delete_matches(["m0"])
    game.publish_tables()


def replay_aliases(game):
    game.configure(aliases={"players": {"z": ["a"]}})
    game.replay_batches()


@pytest.mark.parametrize("run_command", [ingest_directory, delete_match, replay_aliases])
def test_interruption_at_every_write_loses_nothing(tmp_path, monkeypatch, run_command):
    initial = Game(tmp_path / "initial")
    initial.ingest_rows(build_matches([0, 40]), "first")
    initial.write_file("second", build_matches([0], winner="away") + build_matches([41], kills=1))

    def copy_game(name):
        shutil.copytree(tmp_path / "initial", tmp_path / name)
        return Game(tmp_path / name)

    expected = copy_game("expected")
    run_command(expected)
    states = [initial.read_appearances(), expected.read_appearances()]
    assert not states[0].equals(states[1])
    for write_index in itertools.count():
        game = copy_game(str(write_index))
        with monkeypatch.context() as patch:
            interrupt_write(patch, write_index)
            try:
                run_command(game)
                break
            except StorageError:
                pass
        assert any(game.read_appearances().equals(state) for state in states)
        run_command(game)
        assert_same_tables(game, expected)
        assert DeltaTable(game.warehouse.get_table_uri("appearances")).count() == states[1].height
    assert write_index >= 3


def test_interrupted_backfill_resumes_as_the_same_command(game, monkeypatch):
    monkeypatch.setattr(staging, "CHUNK_BATCH_COUNT", 1)
    for kills in range(3):
        game.write_file(str(kills), build_match(kills=kills))

    def interrupt_command(finished_count, _):
        if finished_count == 2:
            raise KeyboardInterrupt

    paths = [game.input_directory]
    with pytest.raises(KeyboardInterrupt):
        game.ingest_paths(paths, on_conflict="keep", report_progress=interrupt_command)
    assert game.read_appearances()["kills"].to_list() == [0] * 4
    assert game.ingest_paths(paths, on_conflict="keep").skipped_count == 1
    assert game.read_appearances()["kills"].to_list() == [2] * 4


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_full_disk_is_a_clear_error(game):
    game.ingest_rows(build_matches([0]))
    link = Path(game.uri, "manifest.json.partial")
    link.symlink_to("/dev/full")
    with pytest.raises(OptMatchError, match="the disk is full"):
        game.ingest_rows(build_matches([1]))
    assert game.list_match_ids() == ["m0"]
    link.unlink()
    assert game.ingest_rows(build_matches([1])).added_count == 1
