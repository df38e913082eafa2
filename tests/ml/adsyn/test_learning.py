import networkx as nx
import numpy as np
import pytest

from benchmarks.adsyn_literal import run_literal_annealing
from optmatch_ml.adsyn.annealing import anneal_graph, sample_vertex_pair
from optmatch_ml.adsyn.capabilities import MIN_RIDGE, build_linear_system, select_ridge
from optmatch_ml.adsyn.graph import flip_edge, generate_random_graph
from optmatch_ml.adsyn.incremental_fit import IncrementalFit
from optmatch_ml.adsyn.learning import learn_graph
from optmatch_ml.adsyn.observations import Observations
from optmatch_ml.adsyn.settings import PAPER_OPTIONS, AdSynSettings
from optmatch_ml.adsyn.synergy import Lineups, compute_synergy, tabulate_compatibility

VERTEX_COUNT = 14
COMPATIBILITY = tabulate_compatibility(AdSynSettings(), VERTEX_COUNT, 1.5)


def sample_observations(generator, row_count, distance=None, capability=None, noise=1.0):
    """Return 3v3 rows whose margins are noise, plus the synergy of a graph if one is given."""
    agent = 1 + generator.random((row_count, VERTEX_COUNT)).argsort()[:, :6]
    lineups = Lineups(np.full(2 * row_count, 3), agent.ravel())
    margin = generator.normal(0, noise, row_count)
    if distance is not None:
        margin += compute_synergy(lineups, distance, COMPATIBILITY, capability)
    return Observations(lineups, margin, np.ones(row_count), np.ones(row_count))


@pytest.mark.parametrize(
    ("edge_probability", "row_count", "temperature", "max_rejections"),
    [(0.5, 200, 0.5, 1000), (0.1, 200, 5.0, 1000), (0.3, 30, 0.01, 1000), (0.3, 100, 0.0, 8)],
)
def test_annealing_visits_the_graphs_of_a_literal_algorithm_1(
    edge_probability, row_count, temperature, max_rejections
):
    generator = np.random.default_rng(0)
    observations = sample_observations(generator, row_count)
    distance = generate_random_graph(VERTEX_COUNT, edge_probability, generator)
    settings = AdSynSettings(
        max_steps=200, initial_temperature=temperature, max_rejections=max_rejections
    )
    fit = IncrementalFit(observations, distance, COMPATIBILITY, ridge=1e-11)
    literal_steps = run_literal_annealing(
        nx.from_numpy_array(distance == 1),
        observations.lineups.agent.reshape(-1, 2, 3) - 1,
        observations.margin,
        settings,
        np.random.default_rng(1),
    )
    steps = anneal_graph(fit, settings, np.random.default_rng(1))
    step_count = 0
    for _, (graph, capability, error) in zip(steps, literal_steps, strict=True):
        step_count += 1
        np.testing.assert_array_equal(fit.distance, nx.floyd_warshall_numpy(graph))
        np.testing.assert_allclose(fit.capability[1:], capability, atol=1e-5)
        assert fit.error == pytest.approx(error, rel=1e-7)
    assert fit.accepted_count > 5
    assert (step_count < settings.max_steps) == (max_rejections < settings.max_steps)


def test_incremental_fit_equals_a_refit_with_weights_ridge_and_pooled_agents():
    generator = np.random.default_rng(0)
    team_size = generator.integers(1, 6, 300)
    lineups = Lineups(team_size, generator.integers(0, VERTEX_COUNT + 1, team_size.sum()))
    observations = Observations(lineups, *generator.uniform(0.2, 1, (3, len(lineups))))
    distance = generate_random_graph(VERTEX_COUNT, 0.2, generator)
    fit = IncrementalFit(observations, distance, COMPATIBILITY, ridge=0.3)
    for _ in range(700):
        flip = flip_edge(fit.distance, *sample_vertex_pair(VERTEX_COUNT, generator))
        if flip and (neighbor := fit.evaluate_flip(flip)):
            fit.accept_neighbor(neighbor)
    refit = IncrementalFit(observations, fit.distance, COMPATIBILITY, ridge=0.3)
    np.testing.assert_allclose(fit.capability, refit.capability, atol=1e-9)
    synergy = compute_synergy(lineups, fit.distance, COMPATIBILITY, fit.capability)
    square_sum = observations.weight @ (observations.target - synergy) ** 2
    penalty = 0.3 * fit.capability @ fit.capability
    assert fit.error == pytest.approx(np.sqrt((square_sum + penalty) / len(lineups)))


def test_rank_deficient_fit_stays_accurate_without_a_ridge():
    generator = np.random.default_rng(0)
    observations = sample_observations(generator, 100)
    observations.lineups.agent[:] = np.minimum(observations.lineups.agent, VERTEX_COUNT - 3)
    observations.lineups.agent[:2] = VERTEX_COUNT - 1, VERTEX_COUNT  # only ever together
    distance = generate_random_graph(VERTEX_COUNT, 0.5, generator)
    fit = IncrementalFit(observations, distance, COMPATIBILITY, MIN_RIDGE)
    settings = AdSynSettings(max_steps=400, initial_temperature=10)
    assert len(list(anneal_graph(fit, settings, generator))) == 400
    refit = IncrementalFit(observations, fit.distance, COMPATIBILITY, MIN_RIDGE)
    assert fit.error == pytest.approx(refit.error, rel=1e-6)


@pytest.mark.parametrize("options", [{}, PAPER_OPTIONS | {"max_steps": 2000}])
def test_learning_recovers_a_planted_graph(options):
    generator = np.random.default_rng(3)
    planted = generate_random_graph(VERTEX_COUNT, 0.4, generator)
    capability = generator.normal(0, 10, VERTEX_COUNT + 1)
    observations = sample_observations(generator, 1500, planted, capability, noise=0.1)
    graph = learn_graph(observations, VERTEX_COUNT, AdSynSettings(**options), seed=0)
    assert (graph.initial_distance == planted).mean() < 0.7
    assert (graph.distance == planted).mean() > 0.95


def test_early_stopping_keeps_the_graph_with_the_lowest_validation_error():
    observations = sample_observations(np.random.default_rng(0), 300)
    graph = learn_graph(observations, VERTEX_COUNT, AdSynSettings(ridge=0), seed=0)
    assert graph.selected_step == min(graph.validation_curve, key=lambda point: point[1])[0]
    assert graph.selected_step < graph.step_count < AdSynSettings().max_steps
    assert graph.training_curve[-1][1] < graph.training_curve[0][1]


@pytest.mark.parametrize("capability_deviation", [0.3, 3.0])
def test_selected_ridge_is_near_the_noise_to_signal_ratio(capability_deviation):
    generator = np.random.default_rng(0)
    distance = generate_random_graph(VERTEX_COUNT, 0.5, generator)
    capability = generator.normal(0, capability_deviation, VERTEX_COUNT + 1)
    observations = sample_observations(generator, 3000, distance, capability)
    ridge = select_ridge(observations, build_linear_system(observations, distance, COMPATIBILITY))
    assert 0.5 < ridge * np.mean(capability[1:] ** 2) < 2
