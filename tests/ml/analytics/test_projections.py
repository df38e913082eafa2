import numpy as np
import polars as pl
import pytest

from optmatch_ml.analytics.projections import project_space


def build_points(vectors, roles):
    frame = pl.DataFrame(vectors, [f"synergy_{index}" for index in range(vectors.shape[1])])
    ids = pl.Series([f"id-{index:02}" for index in range(len(roles))])
    return frame.with_columns(id=ids, role=pl.Series(roles), match_count=pl.lit(100))


def test_a_hero_in_another_roles_cluster_is_the_only_outlier():
    cluster = np.arange(30) % 3
    vectors = np.eye(8)[cluster] + np.random.default_rng(0).normal(0, 0.05, (30, 8))
    roles = np.array(["tank", "healer", "sniper"])[cluster].tolist()
    roles[0] = "healer"
    players = build_points(vectors[:2].mean(axis=0, keepdims=True), ["tank"])
    projection = project_space("synergy", build_points(vectors, roles), players)
    outliers = projection.heroes.filter("is_outlier")
    assert outliers.select("id", "nearest_role").rows() == [("id-00", "tank")]
    assert projection.has_role_clusters
    assert projection.players["x"][0] == pytest.approx(projection.heroes["x"].head(2).mean())


def test_roles_that_are_unrelated_to_the_vectors_form_no_clusters():
    vectors = np.random.default_rng(0).normal(size=(100, 8))
    points = build_points(vectors, list("abcde") * 20)
    assert not project_space("synergy", points, None).has_role_clusters


def test_heroes_without_embeddings_have_no_projection():
    assert project_space("synergy", build_points(np.zeros((5, 8)), ["tank"] * 5), None) is None
