import polars as pl
import pytest

from optmatch_ml.analytics.catalog import MAX_CANDIDATE_COUNT, Catalog, SideShape


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("plyer-3321", "; did you mean 'player-3321'"),
        ("ZOË-fakr", "; did you mean 'Zoë-Faker'"),
        ("x", ""),
        ("", ""),
    ],
)
def test_a_large_catalog_suggests_the_nearest_name(text, hint):
    ids = [*(f"player-{index}" for index in range(2 * MAX_CANDIDATE_COUNT)), "Zoë-Faker"]
    players = pl.DataFrame({"id": ids}).with_columns(name=pl.lit(None, pl.String))
    catalog = Catalog(players, players.clear(), SideShape(size=5, has_unique_roles=False))
    message = catalog.describe_unknown(text, "player")
    assert message.split(",")[0].removesuffix("?") == f"unknown player {text!r}{hint}"
