import numpy as np
import pytest

from optmatch_ml.calibration import compute_log_losses
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.settings import ModelSettings
from optmatch_ml.skill.ensemble import Ensemble
from optmatch_ml.training_set import build_training_set
from tests.ml.skill.logs import build_log

MEMBERS = ("skill-filter", "optmatch-net", "elo", "openskill")


@pytest.fixture
def problem():
    """Return an ensemble, a training set on which every member is poor, and the true logits."""
    generator = np.random.default_rng(0)
    logit = generator.normal(size=6_000)
    log = build_log([([0], [1])] * 6_000, logit + generator.logistic(size=6_000) > 0)
    vocabulary = Vocabulary.build(log)
    training = build_training_set(vocabulary.encode_log(log).matches, vocabulary.layout, 0)
    for name in MEMBERS:
        estimate = (0.3 * logit + generator.normal(0, 0.46, 6_000))[training.match_index]
        training.inputs[name] = {"logit": estimate}
    training.inputs["optmatch-net"]["is_validation"] = training.match_index > 4_500
    return Ensemble(ModelSettings(), vocabulary.layout), training, logit[training.match_index]


def fit_signals(ensemble, training):
    base = training.inputs["skill-filter"]
    base["contributions"] = np.outer(base["logit"], [0.5, 0.3, 0.4, -0.3, 0.1])
    base["logit_variance"] = np.ones_like(base["logit"])
    return ensemble.fit_parameters(training).signals


@pytest.mark.parametrize("best_member", MEMBERS)
def test_the_ensemble_is_close_to_its_best_member(problem, best_member):
    ensemble, training, logit = problem
    training.inputs[best_member]["logit"] = logit
    signals = fit_signals(ensemble, training)
    probability = 1 / (1 + np.exp(-logit))
    losses = [compute_log_losses(each, probability).mean() for each in (signals["logit"], logit)]
    assert losses[0] < losses[1] + 0.003
    np.testing.assert_allclose(signals["contributions"].sum(axis=1), signals["logit"], atol=1e-9)


@pytest.mark.parametrize("has_validation", [True, False])
def test_a_network_that_memorized_its_training_queries_gets_little_weight(problem, has_validation):
    ensemble, training, logit = problem
    training.inputs["skill-filter"]["logit"] = logit
    network = training.inputs["optmatch-net"]
    network["is_validation"] &= has_validation
    memorized = 4 * training.queries.result - 2
    network["logit"] = np.where(network["is_validation"], network["logit"], memorized)
    fit_signals(ensemble, training)
    assert ensemble.parameters["member_weights"][-1] <= 0.2 * has_validation
