import numpy as np
import polars as pl
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MultiLabelBinarizer

from optmatch_ml.adsyn.settings import PAPER_OPTIONS, AdSynSettings
from optmatch_ml.model_set import fit_model_set
from optmatch_ml.reproduction.adsyn_paper_simulation import simulate_season
from optmatch_ml.settings import ModelSettings


def test_ratings_equal_a_weighted_ridge_regression_under_any_adsyn_options():
    appearances, stints = simulate_season(seed=0)
    stints = stints.filter(pl.col("duration_seconds") > 30)
    settings = ModelSettings(adsyn=AdSynSettings(**PAPER_OPTIONS))
    models = fit_model_set(appearances, settings, ["rapm"], stints)
    rapm = models.components["rapm"]

    encoder = MultiLabelBinarizer()
    home = encoder.fit_transform(stints["home_lineup"].str.split("|").to_list())
    away = encoder.transform(stints["away_lineup"].str.split("|").to_list())
    exposure = stints["duration_seconds"] / stints["duration_seconds"].mean()
    age_days = (stints["start_time"].max() - stints["start_time"]).dt.total_days()
    regression = Ridge(rapm.parameters["ridge"][0], fit_intercept=False).fit(
        (home - away) / 5,
        ((stints["home_points"] - stints["away_points"]) / exposure).to_numpy(),
        (exposure * 0.5 ** (age_days / 365.25)).to_numpy(),
    )
    ratings = rapm.export_tables(models.vocabulary)[1].sort("agent")
    np.testing.assert_allclose(ratings["capability"], regression.coef_, atol=1e-8)

    matches = models.vocabulary.encode_log(appearances).matches
    predicted = models.predict_outcomes(matches, ["rapm"])["rapm"].margin
    assert 0.5 < np.polyfit(predicted, matches.margin, 1)[0] < 2  # per match, not per stint
