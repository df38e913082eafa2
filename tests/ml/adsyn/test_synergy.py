import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.adsyn_literal import compute_literal_synergy
from optmatch_ml.adsyn.graph import compute_mean_distance, generate_random_graph
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.adsyn.synergy import (
    POOLED_AGENT,
    Lineups,
    classify_margins,
    compute_synergy,
    tabulate_compatibility,
)

VERTEX_COUNT = 12
COMPATIBILITY_FUNCTIONS = {
    "fraction": lambda distance: 1 / distance,
    "decay": lambda distance: np.exp(-distance * np.log(2) / 3),
}
teams = st.lists(st.integers(0, VERTEX_COUNT), min_size=1, max_size=7)


@pytest.mark.parametrize("name", COMPATIBILITY_FUNCTIONS)
@given(rows=st.lists(st.tuples(teams, teams), min_size=1, max_size=6))
def test_synergy_equals_definition_4_7(name, rows):
    generator = np.random.default_rng(0)
    distance = generate_random_graph(VERTEX_COUNT, 0.2, generator)
    capability = generator.normal(size=VERTEX_COUNT + 1)
    mean_distance = compute_mean_distance(distance)

    def compute_compatibility(first, second):
        has_distance = first != second and POOLED_AGENT not in (first, second)
        pair_distance = distance[first - 1, second - 1] if has_distance else mean_distance
        return COMPATIBILITY_FUNCTIONS[name](float(pair_distance))

    settings = AdSynSettings(compatibility=name, compatibility_half_life=3)
    compatibility = tabulate_compatibility(settings, VERTEX_COUNT, mean_distance)
    all_teams = [team for row in rows for team in row]
    lineups = Lineups(np.array([len(team) for team in all_teams]), np.concatenate(all_teams))
    expected = [compute_literal_synergy(*row, capability, compute_compatibility) for row in rows]
    actual = compute_synergy(lineups, distance, compatibility, capability)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_threshold_includes_its_bounds():
    margin = np.array([-2, -0.5, -0.49, 0, 0.49, 0.5, 2])
    assert classify_margins(margin, 0.5).tolist() == [-1, -1, 0, 0, 0, 1, 1]
    assert classify_margins(margin, 0).tolist() == [-1, -1, -1, 0, 1, 1, 1]
