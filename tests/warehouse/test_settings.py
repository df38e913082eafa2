from datetime import date

import pytest
from pydantic import ValidationError

from optmatch_warehouse.settings import LogSettings
from tests.warehouse.readers.samples import parse_settings


def test_settings_survive_serialization():
    settings = parse_settings(
        """
        seasons.spring = { from = 2024-01-01, to = 2024-05-31 }
        aliases.players.ann = [7]
        mapping.columns = { side = "Team", player_id = ["P1", { column = "P2", optional = true }] }
        """
    )
    assert settings.seasons["spring"].last_date == date(2024, 5, 31)
    assert settings.aliases.players == {"ann": ["7"]}
    assert LogSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        ('time_zone = "Mars/Base"', "IANA name"),
        ('encoding = "base64"', "text codec"),
        ("seasons.a = { from = 2024-02-01, to = 2024-01-01 }", "must not be after"),
        ('aliases.players = { a = ["b"], b = ["c"] }', "listed under both"),
        ('mapping.columns.side = { column = "a", constant = "b" }', "exactly one of"),
        ('mapping.columns.side = { column = "a", pattern = "x" }', "one capture group"),
        ('mapping.columns."Game ID" = "match_id"', "snake_case"),
        ("mapping.sides.home = {}", "two entries"),
        ("mapping.colums = {}", "Extra inputs"),
    ],
)
def test_invalid_configuration_is_explained(configuration, message):
    with pytest.raises(ValidationError, match=message):
        parse_settings(configuration)
