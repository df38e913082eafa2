from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.times import parse_times
from optmatch_warehouse.settings import LogSettings

NEW_YORK = LogSettings(time_zone="America/New_York")


def parse_values(values, settings=NEW_YORK, time_zone=None):
    times = parse_times(pl.Series("start_time", values), settings, time_zone)
    return [time and time.strftime("%Y-%m-%d %H:%M") for time in times]


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03-14 18:30", "2024-03-14T18:30:00.25", "2024/3/14 6:30 PM", "14.03.2024 18:30"),
        *("3/14/24 18:30", "Thu, 14 Mar 2024 22:30:00 GMT", "March 14th, 2024 at 6:30 p.m."),
        *("2024-03-14T22:30:00Z", "2024-03-14 22:30:00 UTC", "2024-03-15T04:00:00+05:30"),
        *("2024-03-14 14:30:00-08", "2024-03-14 23:30 Europe/Berlin", "20240314183000"),
        *(
            "45365.7708333333",
            "202403141830",
            "1710455400",
            1710455400,
            1710455400000,
            1710455400.5,
        ),
        *(1710455400 * 10**6, 1710455400 * 10**9, datetime(2024, 3, 14, 18, 30)),
        datetime(2024, 3, 14, 22, 30, tzinfo=UTC),
    ],
)
def test_datetime_notations(value):
    assert parse_values([value]) == ["2024-03-14 22:30"]


@pytest.mark.parametrize(
    "value", ["2024-03-14", "14-Mar-24", "MAR 14, 2024", "14/03/2024", "20240314", 45365]
)
def test_date_is_midnight_of_the_game_whatever_the_column_zone(value):
    assert parse_values([value], time_zone="Asia/Tokyo") == ["2024-03-14 04:00"]


def test_notations_can_be_mixed():
    values = ["2024-03-14", "2024-03-14T22:30:00Z", None, "1710455400", "2024-03-14 18:30:00"]
    expected = "2024-03-14 22:30"
    assert parse_values(values) == ["2024-03-14 04:00", expected, None, expected, expected]


@pytest.mark.parametrize("value", ["2024-02-30", "soon", "2024-03-14 13:00 PM", "1e40", "18:30"])
def test_invalid_time_is_null(value):
    assert parse_values([value]) == [None]


def test_daylight_saving_gap_and_overlap():
    assert parse_values(["2024-03-10 02:30", "2024-11-03 01:30"]) == [
        "2024-03-10 07:30",
        "2024-11-03 05:30",
    ]
    sao_paulo = LogSettings(time_zone="America/Sao_Paulo")
    assert parse_values(["2018-11-04"], sao_paulo) == ["2018-11-04 03:00"]


@pytest.mark.parametrize(
    "values", [["01/02/2024"], ["01-02-24"], ["01/02/2024", "13/02/2024", "02/13/2024"]]
)
def test_ambiguous_date_order_names_date_format(values):
    with pytest.raises(OptMatchError, match="date_format"):
        parse_values(values)


def test_date_order_follows_the_other_values_or_date_format():
    assert parse_values(["01/02/2024", "13/02/2024"], LogSettings())[0] == "2024-02-01 00:00"
    assert parse_values(["01/02/2024", "02/13/2024"], LogSettings())[0] == "2024-01-02 00:00"
    values = ["01/02/2024", "01/02/2024 10:15", "2024-01-02"]
    assert parse_values(values, LogSettings(date_format="%d/%m/%Y")) == [
        "2024-02-01 00:00",
        "2024-02-01 10:15",
        "2024-01-02 00:00",
    ]


@given(st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2100, 1, 1)), min_size=1))
def test_iso_text_and_unix_microseconds_are_exact(local_times):
    times = pl.Series("time", local_times).dt.replace_time_zone("UTC")
    for values in (pl.Series([time.isoformat() for time in times]), times.dt.epoch("us")):
        assert parse_times(values, NEW_YORK).to_list() == times.to_list()
