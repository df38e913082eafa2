import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optmatch_ml.adsyn.annealing import sample_vertex_pair
from optmatch_ml.adsyn.graph import (
    add_vertices,
    compute_mean_distance,
    flip_edge,
    generate_random_graph,
)

seeds = st.integers(0, 2**32 - 1)
edge_probabilities = st.sampled_from([0.001, 0.1, 0.25, 0.5, 1.0])


def assert_shortest_distances(distance):
    graph = nx.from_numpy_array(distance == 1)
    assert nx.is_connected(graph)
    np.testing.assert_array_equal(distance, nx.floyd_warshall_numpy(graph))


@given(seeds, st.integers(2, 30), edge_probabilities)
def test_random_graph_is_connected_with_exact_distances(seed, vertex_count, edge_probability):
    distance = generate_random_graph(vertex_count, edge_probability, np.random.default_rng(seed))
    assert_shortest_distances(distance)
    expected_mean = nx.average_shortest_path_length(nx.from_numpy_array(distance == 1))
    assert compute_mean_distance(distance) == pytest.approx(expected_mean)


@given(seeds, st.integers(3, 16), edge_probabilities)
def test_flips_match_a_full_recomputation(seed, vertex_count, edge_probability):
    generator = np.random.default_rng(seed)
    distance = generate_random_graph(vertex_count, edge_probability, generator)
    for _ in range(40):
        graph = nx.from_numpy_array(distance == 1)
        edge = sample_vertex_pair(vertex_count, generator)
        if generator.random() < 0.5:  # keeps sparse graphs sparse
            edge = list(graph.edges)[generator.integers(graph.number_of_edges())]
        (graph.remove_edge if graph.has_edge(*edge) else graph.add_edge)(*edge)
        flip = flip_edge(distance, *edge)
        assert (flip is not None) == nx.is_connected(graph)
        if flip:
            flip.apply(distance)
            np.testing.assert_array_equal(distance, nx.floyd_warshall_numpy(graph))


@given(seeds, st.integers(0, 12), st.integers(1, 20), edge_probabilities)
def test_added_vertices_change_no_existing_distance(seed, vertex_count, count, edge_probability):
    distance = generate_random_graph(vertex_count, edge_probability, np.random.default_rng(seed))
    extended = add_vertices(distance, count)
    assert_shortest_distances(extended)
    np.testing.assert_array_equal(extended[:vertex_count, :vertex_count], distance)
    np.testing.assert_array_equal(add_vertices(add_vertices(distance, 1), count - 1), extended)


def test_every_pair_of_distinct_vertices_is_sampled():
    generator = np.random.default_rng(0)
    pairs = {frozenset(sample_vertex_pair(5, generator)) for _ in range(200)}
    assert pairs == set(map(frozenset, nx.complete_graph(5).edges))
