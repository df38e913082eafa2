import copy
from dataclasses import replace

import numpy as np
import pytest

from optmatch_ml.embeddings.hero_embeddings import CHECKPOINT_COUNT, SPACES, HeroEmbeddings
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.training_set import build_training_set


def fit_embeddings(match_count):
    game = SimulatedGame(GameRules(), seed=0)
    log = game.simulate_log(match_count, 60)
    vocabulary = Vocabulary.build(log)
    training = build_training_set(vocabulary.encode_log(log).matches, vocabulary.layout, 0)
    component = HeroEmbeddings(ModelSettings(), vocabulary.layout)
    result = component.fit_parameters(training)
    hero_class = dict(zip(game.hero_ids, game.hero_class, strict=True))
    return component, training, result, np.array([hero_class[id_] for id_ in vocabulary.hero_ids])


@pytest.fixture(scope="module")
def fitted():
    return fit_embeddings(3_000)


def compute_neighbor_accuracy(embeddings, hero_class):
    embeddings = embeddings[: len(hero_class)]
    distance = np.linalg.norm(embeddings[:, None] - embeddings, axis=2)
    np.fill_diagonal(distance, np.inf)
    return np.mean(hero_class[distance.argmin(axis=1)] == hero_class)


def test_synergy_space_recovers_the_planted_classes(fitted):
    component, _, _, hero_class = fitted
    assert compute_neighbor_accuracy(component.get_embeddings()["synergy"], hero_class) >= 0.85


def test_both_spaces_recover_the_planted_classes_from_a_longer_log():
    component, _, _, hero_class = fit_embeddings(20_000)  # the counters are the weaker effect
    for embeddings in component.get_embeddings().values():
        assert compute_neighbor_accuracy(embeddings, hero_class) >= 0.9


def test_the_space_does_not_rotate_between_checkpoints(fitted):
    _, _, result, _ = fitted
    assert result.summary["checkpoint_count"] == CHECKPOINT_COUNT
    for space in SPACES:
        previous, latest = result.signals[space][-2:].reshape(2, -1)
        assert np.corrcoef(previous, latest)[0, 1] > 0.85


def test_a_query_receives_the_embeddings_at_its_cutoff(fitted):
    component, training, result, _ = fitted
    query = len(training.cutoff) // 2
    replayed = copy.deepcopy(component)
    replayed.reset_state()
    replayed.update_state(training.history.select(slice(0, training.cutoff[query])))
    for space, expected in replayed.get_embeddings().items():
        actual = result.signals[space][result.signals["checkpoint"][query]]
        np.testing.assert_array_equal(actual, expected)


def test_updates_per_period_restore_the_fitted_state_exactly(fitted):
    component, training, _, _ = fitted
    replayed = copy.deepcopy(component)
    replayed.reset_state()
    for period in training.history.iterate_periods():
        replayed.update_state(period)
    np.testing.assert_equal(replayed.state, component.state)


def test_a_small_update_counts_edges_and_a_larger_one_refreshes(fitted):
    component, training, _, _ = fitted
    updated = copy.deepcopy(component)
    updated.update_state(training.history.select(slice(0, 50)))
    assert updated.state["defeat_counts"].sum() == 3_050 * 9
    np.testing.assert_equal(updated.get_embeddings(), component.get_embeddings())

    later = training.history.select(slice(50, 400))
    cardinalities = later.cardinalities | {"hero": 22}
    with_new_hero = np.where(later.hero == 0, 20, later.hero)
    updated.update_state(replace(later, cardinalities=cardinalities, hero=with_new_hero))
    assert updated.get_embeddings()["synergy"].any(axis=1).tolist() == [True] * 21 + [False]
