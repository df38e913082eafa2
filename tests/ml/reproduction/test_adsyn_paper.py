from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from optmatch_ml.reproduction.adsyn_paper import reproduce_adsyn
from optmatch_ml.reproduction.adsyn_paper_models import compute_lineup_statistics
from optmatch_ml.reproduction.adsyn_paper_simulation import simulate_season
from optmatch_ml.reproduction.adsyn_paper_splits import (
    aggregate_pairings,
    iterate_folds,
    list_players,
    normalize_stints,
    select_subset,
    split_by_time,
)
from optmatch_warehouse.errors import OptMatchError


@pytest.fixture(scope="module")
def stints():
    return simulate_season(seed=0)[1]


def swap_sides(stints):
    opposite = {"home": "away", "away": "home"}
    swapped = stints.rename(lambda name: opposite.get(name[:4], name[:4]) + name[4:])
    return swapped.select(stints.columns)


def list_pairings(rows):
    return set(map(frozenset, rows.select("home_lineup", "away_lineup").iter_rows()))


def test_quick_form_tabulates_every_approach(stints):
    messages = []
    shifted = stints.with_columns(pl.col("start_time").dt.replace(year=2008))
    tables = reproduce_adsyn(
        {"simulated": stints, "dated 2008": shifted}, quick=True, report_progress=messages.append
    )
    assert len(messages) == 8
    assert tables["table_2"].filter(approach="AdSyn")["published"].to_list() == [None, 63.2]
    for name in "table_2", "whole_league":
        table = tables[name].filter(season="simulated")
        paper, default = (dict(table["approach", preset].rows()) for preset in ("paper", "default"))
        assert len(table) == 7
        assert paper["All win"] + paper["All lose"] + paper["All draw"] == pytest.approx(100)
        assert min(default["AdSyn"], default["RAPM"]) > default["Random"] + 5
    variants = tables["variants"].filter(experiment="subset")
    rmse = dict(variants["approach", "test_rmse"].rows())
    assert rmse["AdSyn, default"] < min(rmse["AdSyn, paper"], rmse["All draw"])


def test_no_pairing_is_in_training_and_test_in_either_orientation(stints):
    pairings = aggregate_pairings(normalize_stints(stints))
    mirrored = swap_sides(stints).with_columns(pl.col("start_time") + timedelta(days=100))
    doubled = aggregate_pairings(normalize_stints(pl.concat([stints, mirrored])))
    assert doubled["home_lineup"].equals(pairings["home_lineup"])
    assert doubled["home_points"].equals(2 * pairings["home_points"])
    assert doubled["duration_seconds"].sum() == 2 * stints["duration_seconds"].sum()
    folds = list(iterate_folds(doubled, 10, seed=0))
    assert sum(len(test) for _, test in folds) == len(doubled)
    for training, test in folds:
        assert not list_pairings(training) & list_pairings(test)


def test_subset_has_long_pairings_among_few_players(stints):
    pairings = aggregate_pairings(normalize_stints(stints))
    subset = select_subset(pairings, player_count=40, row_count=50)
    assert len(subset) == 50
    assert list_players(subset).n_unique() <= 40
    assert subset["duration_seconds"].min() >= pairings["duration_seconds"].quantile(0.75)


def test_test_games_follow_all_training_games(stints):
    training, test = split_by_time(stints)
    assert training["start_time"].max() < test["start_time"].min()
    assert len(test) == 0.2 * len(stints)


def test_a_rows_own_events_do_not_reach_its_statistics(stints):
    training, test = split_by_time(stints)
    expected_training, expected_test = compute_lineup_statistics((training, test))
    assert expected_test.shape == (len(test), 1 + 2 * 19)
    changed_test = test.with_columns(pl.col(pl.Float64) + 5)
    actual_test = compute_lineup_statistics((training, changed_test))[1]
    np.testing.assert_array_equal(actual_test, expected_test)

    # Moving assists between the sides of the first row leaves the league average unchanged.
    transfer = 50 * (pl.int_range(pl.len()) == 0)
    changed_training = training.with_columns(
        pl.col("home_assists") + transfer, pl.col("away_assists") - transfer
    )
    actual_training = compute_lineup_statistics((changed_training, test))[0]
    np.testing.assert_allclose(actual_training[0], expected_training[0])
    assert not np.allclose(actual_training[1:], expected_training[1:])


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda stints: {}, "at least one season"),
        (lambda stints: {"a": stints.drop("home_fouls")}, "home_fouls"),
        (lambda stints: {"a": stints[:0]}, "10 or more times, got 0"),
        (lambda stints: {"a": stints[::50]}, "long line-up pairings"),
    ],
)
def test_unusable_seasons_are_refused(stints, transform, message):
    with pytest.raises(OptMatchError, match=message):
        reproduce_adsyn(transform(stints), quick=True, report_progress=print)
