from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from optmatch_ml.analytics.lineups import search_lineups


@given(st.integers(0, 1_000), st.integers(1, 5), st.integers(1, 9), st.booleans())
def test_a_small_roster_gets_the_best_lineup_that_covers_its_roles(
    seed, size, role_count, requires
):
    generator = np.random.default_rng(seed)
    pair_values, role = generator.normal(size=(9, 9)), generator.integers(role_count, size=9)
    required = [4] if requires else []

    def predict_lineups(lineups):
        return pair_values[lineups[:, :, None], lineups[:, None, :]].sum(axis=(1, 2))

    expected = max(
        (lineup for lineup in combinations(range(9), size) if set(required) <= set(lineup)),
        key=lambda lineup: (len(set(role[list(lineup)])), predict_lineups(np.array([lineup]))[0]),
    )
    scores = search_lineups(predict_lineups, generator.normal(size=9), role, required, size)
    assert next(iter(scores)) == expected


def test_a_large_roster_is_searched_beyond_its_most_skilled_members():
    value, skill = np.random.default_rng(0).normal(size=(2, 200))
    scores = search_lineups(
        lambda lineups: value[lineups].sum(axis=1), skill, np.arange(200), [], 5
    )
    assert set(next(iter(scores))) == set(np.argsort(value)[-5:])
    assert len(scores) < 10_000
