import pytest

from tests.warehouse.storage.logs import Game


@pytest.fixture
def game(tmp_path):
    return Game(tmp_path / "game")


@pytest.fixture
def clean_game(tmp_path):
    return Game(tmp_path / "clean")
