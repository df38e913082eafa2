"""The sparse counter, and the link weights of Tables 6 and 7 against a naive count."""

from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optmatch_ml.embeddings.counts import SparseCounts
from optmatch_ml.embeddings.link_weights import (
    compute_suppression_edges,
    compute_synergy_edges,
    encode_pairs,
)
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.graphs import list_suppression_pairs, list_synergy_pairs
from optmatch_ml.simulation.game import GameRules, SimulatedGame

HERO_PAIRS = list(product(range(12), repeat=2))


@pytest.fixture(scope="module")
def matches():
    log = SimulatedGame(GameRules(hero_count=12), seed=0).simulate_log(60, 5)
    return Vocabulary.build(log).encode_log(log).matches


@pytest.fixture(scope="module")
def naive_counts(matches):
    won, lost, defeated = Counter(), Counter(), Counter()
    for teams, result in zip(matches.hero.reshape(-1, 2, 3), matches.result, strict=True):
        winners, losers = np.sort(teams if result else teams[::-1]).tolist()
        won.update(combinations(winners, 2))
        lost.update(combinations(losers, 2))
        defeated.update(product(winners, losers))
    return won, lost, defeated


def count_pairs(matches, sampling_rate=1.0):
    return [
        SparseCounts().add_keys(encode_pairs(list_pairs(matches), sampling_rate))
        for list_pairs in (list_synergy_pairs, list_suppression_pairs)
    ]


def convert_to_dict(edges):
    weights = dict(zip(zip(edges.source, edges.target, strict=True), edges.weight, strict=True))
    assert len(weights) == len(edges.weight)
    return weights


@given(st.lists(st.lists(st.integers(0, 20))))
def test_sparse_counts_equal_a_counter(batches):
    counts, expected = SparseCounts(), Counter()
    for keys in batches:
        counts = counts.add_keys(np.array(keys, np.int64))
        expected.update(keys)
    assert counts.keys.tolist() == sorted(expected)
    assert counts.get_counts(np.arange(22)).tolist() == [expected[key] for key in range(22)]


@pytest.mark.parametrize(
    "definition", ["count-difference", "rate-difference", "teammate-rate-difference"]
)
def test_synergy_weights_equal_table_6(matches, naive_counts, definition):
    won, lost, defeated = naive_counts
    expected = {}
    for a, b in HERO_PAIRS:
        pair = min(a, b), max(a, b)
        together = won[pair] + lost[pair]
        opposed = sum(defeated[order] for order in {(a, b), (b, a)})
        denominator = {
            "count-difference": 1,
            "rate-difference": together + opposed,
            "teammate-rate-difference": together,
        }[definition]
        if won[pair] != lost[pair]:
            expected[a, b] = won[pair] / denominator - lost[pair] / denominator
    edges = compute_synergy_edges(*count_pairs(matches), definition)
    assert convert_to_dict(edges) == pytest.approx(expected)


@pytest.mark.parametrize("definition", ["count", "count-difference", "rate"])
def test_suppression_weights_equal_table_7(matches, naive_counts, definition):
    f = naive_counts[2]
    weights = {
        (a, b): {
            "count": f[a, b],
            "count-difference": f[a, b] - f[b, a],
            "rate": f[a, b] / max(f[a, b] + f[b, a], 1),
        }[definition]
        for a, b in HERO_PAIRS
    }
    edges = compute_suppression_edges(count_pairs(matches)[1], definition)
    expected = {pair: weight for pair, weight in weights.items() if weight}
    assert convert_to_dict(edges) == pytest.approx(expected)


def test_edge_sampling_keeps_exact_weights_for_a_fraction_of_pairs(matches):
    complete, sampled = (
        convert_to_dict(compute_synergy_edges(*count_pairs(matches, rate), "rate-difference"))
        for rate in (1.0, 0.5)
    )
    assert sampled.items() <= complete.items()
    assert 0.3 < len(sampled) / len(complete) < 0.7
