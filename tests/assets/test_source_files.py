import pytest

from optmatch import OptMatchError
from optmatch_assets.source_files import list_changed_files, stage_files
from optmatch_warehouse.readers.sources import Source
from tests.games import create_client, select_days

SOURCE = 'source = "../log.csv"\n'


def test_a_rejected_file_is_retried_only_after_the_configuration_changes(tmp_path):
    select_days(0).rename({"match_id": "game"}).write_csv(tmp_path / "log.csv")
    game = create_client(tmp_path, SOURCE).game
    with pytest.raises(OptMatchError, match="missing columns"):
        stage_files(game, list_changed_files(game))
    assert list_changed_files(game) == []
    game = create_client(tmp_path, SOURCE + '[mapping.columns]\nmatch_id = "game"').game
    assert stage_files(game, list_changed_files(game)).added_count == 20
    assert list_changed_files(game) == []


def test_a_file_is_retried_once_it_can_be_opened(tmp_path, monkeypatch):
    def deny_access(source):
        raise OptMatchError(f"cannot read {source.path}: permission denied")

    select_days(0).write_csv(tmp_path / "log.csv")
    game = create_client(tmp_path, SOURCE).game
    with monkeypatch.context() as patch:
        patch.setattr(Source, "read_bytes", deny_access)
        with pytest.raises(OptMatchError, match="permission denied"):
            stage_files(game, list_changed_files(game))
        assert list_changed_files(game) == []
    assert stage_files(game, list_changed_files(game)).added_count == 20
    assert list_changed_files(game) == []
