from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import polars as pl
import pytest

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import (
    FRAME_PATH,
    read_batch,
    read_fixtures,
    serialize_frame,
)
from optmatch_warehouse.settings import LogSettings
from tests.warehouse.readers.samples import (
    CLEAN_LOG,
    build_log,
    get_reason,
    parse_settings,
    read_content,
    read_rows,
)


def read_column(column, values, configuration="", separator=","):
    rows = read_rows(build_log(column, values, separator), column, configuration)
    return [value for (value,) in rows]


@pytest.mark.parametrize("repetition_count", [1, 100])
def test_anonymous_ids_are_null_and_aliases_merge(repetition_count):
    values = ["4294967295", "", " Lou ", "0", "null"] * repetition_count
    expected = [None, None, "Louis", "0", "null"] * repetition_count
    assert read_column("player_id", values, 'aliases.players.Louis = ["Lou"]') == expected


def test_ids_lose_a_decimal_zero_only_when_all_have_one():
    assert read_column("player_id", ["7.0", "", "4294967295.0"]) == ["7", None, None]
    assert read_column("player_id", ["7.0", "7", "1e10"]) == ["7.0", "7", "1e10"]


def test_id_rounded_by_a_spreadsheet_rejects_its_match():
    assert "9.0072E+15" in get_reason(read_content(build_log("player_id", ["9.0072E+15", "1"])))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["W", "l", "T", "D"], [True, False, False, False]),
        (["T", "F"], [True, False]),
        (["Yes", "0.0", "", "TBD"], [True, False, None, None]),
    ],
)
def test_result_notations(values, expected):
    assert read_column("won", values) == expected


@pytest.mark.parametrize(
    ("values", "separator", "expected"),
    [
        (["27.2%", "+11", " 3 ", "1e3"], ",", [0.272, 11, 3, 1000]),
        (["1,234", "987", "1,234,567.5"], ",", [1234, 987, 1234567.5]),
        (["1.234,5", "0,25", "2.000"], ";", [1234.5, 0.25, 2000]),
        (["1.234", "2"], ";", [1.234, 2]),
        (["1\N{NO-BREAK SPACE}234", "\N{MINUS SIGN}2"], ",", [1234, -2]),
        (["(6)", "1.5-", "\N{FULLWIDTH DIGIT SEVEN}", "3-1"], ",", [-6, -1.5, 7, None]),
        (["1", "2", "DNP", "n/a", "inf"], ",", [1, 2, None, None, None]),
    ],
)
def test_number_notations(values, separator, expected):
    assert read_column("kills", values, separator=separator) == expected


def test_ambiguous_number_names_its_option():
    content = build_log("kills", ["1,234"], ";")
    assert "decimal_separator" in get_reason(read_content(content))
    assert read_rows(content, "kills", 'decimal_separator = ","') == [(1.234,)]


def test_text_column_is_listed_as_ignored():
    batch = read_content(build_log("Coach Notes", ["late", "injured", "3"]))
    assert batch.ignored_columns == ["Coach Notes"]
    assert "coach_notes" not in batch.appearances


@pytest.mark.parametrize(
    ("original", "replacement", "reason"),
    [
        (
            "09:00:00,home",
            "25:00:00,home",
            "start_time has the invalid value '2024-03-15 25:00:00'",
        ),
        ("Zoë,false", "Zoë,maybe", "won has the invalid value 'maybe'"),
        ("false,0", "false,nil", "score has the invalid value 'nil'"),
        ("home,Zoë", ",Zoë", "side is empty"),
    ],
)
def test_invalid_value_rejects_its_whole_match(original, replacement, reason):
    batch = read_content(CLEAN_LOG.replace(original, replacement))
    assert get_reason(batch).startswith(reason)
    assert batch.rejected.select("match_id", "is_unplayed").row(0) == ("m2", False)
    assert batch.appearances["match_id"].to_list() == ["007", "007"]


def test_scheduled_match_without_a_time_is_unplayed():
    batch = read_content(CLEAN_LOG + "m3,TBD,home,p,,,,\n")
    assert batch.rejected.select("match_id", "is_unplayed").rows() == [("m3", True)]


def test_rows_without_match_id_are_counted():
    batch = read_content(CLEAN_LOG + ",,,,,6,,1200.5\n")
    assert get_reason(batch) == "match_id is empty in 1 row(s)"
    assert batch.appearances.height == 4


def test_missing_and_repeated_columns_are_named():
    assert "match log: side (" in get_reason(read_content(CLEAN_LOG.replace("side", "squad")))
    assert "two columns named score" in get_reason(
        read_content(CLEAN_LOG.replace("kills", "Score"))
    )


def test_hive_partitions_supply_only_log_columns():
    path = "logs/season=2023%2F24/year=2024/region=__HIVE_DEFAULT_PARTITION__/patch=1/part-0.csv"
    assert read_rows(CLEAN_LOG, "season region patch", path=path)[0] == ("2023/24", None, "14.10")
    assert "year" not in read_content(CLEAN_LOG, path=path).appearances


@pytest.mark.parametrize("repetition_count", [1, 300])
def test_frame_with_database_types(repetition_count):
    frame = pl.DataFrame(
        [
            pl.Series("match_id", [UUID(int=1)] * repetition_count, pl.Object),
            pl.Series("start_time", [date(2024, 3, 1)] * repetition_count),
            pl.Series("side", ["a"] * repetition_count, pl.Categorical),
            pl.Series("player_id", [7.0] * repetition_count),
            pl.Series("hero", [2**64 - 1] * repetition_count, pl.UInt64),
            pl.Series("won", [1] * repetition_count, pl.Int8),
            pl.Series("score", [Decimal("2.50")] * repetition_count),
            pl.Series("role", [None] * repetition_count),
            pl.Series("updated_at", [None] * repetition_count),
            pl.Series("items", [[1, 2]] * repetition_count),
        ]
    )
    batch = read_batch(serialize_frame(frame), FRAME_PATH, LogSettings())
    assert batch.rejected.rows() == []
    start_time = datetime(2024, 3, 1, tzinfo=UTC)
    expected = (str(UUID(int=1)), start_time, "a", "7", str(2**64 - 1), True, 2.5)
    assert batch.appearances.row(-1)[:7] == expected
    assert batch.ignored_columns == ["items"]


def test_fixtures_need_no_time_hero_or_result(tmp_path):
    path = tmp_path / "fixtures.csv"
    path.write_text("match_id,side,player_id,won\n1,home,Lou,?\n1,away,007,soon\n")
    fixtures = read_fixtures(str(path), parse_settings('aliases.players.Louis = ["Lou"]'))
    assert fixtures.select("player_id", "start_time", "hero", "won").rows() == [
        ("Louis", None, None, None),
        ("007", None, None, None),
    ]


def test_invalid_fixture_raises():
    frame = pl.DataFrame({"match_id": ["1"], "side": [" "], "player_id": ["p"]})
    with pytest.raises(OptMatchError, match="match 1: side is empty"):
        read_fixtures(frame, LogSettings())
