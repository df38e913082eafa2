"""Small match logs with a planted truth, and shortcuts to fit and query the skill filter."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from optmatch_ml.model_set import fit_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_ml.skill.settings import SkillSettings

NAME = "skill-filter"
START = datetime(2026, 1, 1, tzinfo=UTC)


def build_log(rosters, won, matches_per_day=25, first_index=0, sides=None, **columns):
    """Return a log of `rosters`, a pair of id lists per match; `columns` hold a value per match.

    `won` is true where the first roster won, and None for a draw. Sides have no recurring labels
    unless `sides` gives them.
    """
    rows = [
        {
            "match_id": f"{first_index + index:06}",
            "start_time": START + timedelta(days=(first_index + index) / matches_per_day),
            "side": sides[side] if sides else f"{side}-{first_index + index}",
            "player_id": None if player is None else str(player),
            "won": won[index] is not None and bool(won[index]) != bool(side),
        }
        | {name: values[index] for name, values in columns.items()}
        for index, roster in enumerate(rosters)
        for side in (0, 1)
        for player in roster[side]
    ]
    return pl.DataFrame(rows, schema_overrides={"player_id": pl.String}, infer_schema_length=None)


def sample_rosters(generator, match_count, player_count, first_size=2, second_size=2):
    size = first_size + second_size
    draws = (generator.choice(player_count, size, replace=False) for _ in range(match_count))
    return [(list(draw[:first_size]), list(draw[first_size:])) for draw in draws]


def sample_results(generator, rosters, skill):
    logit = np.array([skill[first].mean() - skill[second].mean() for first, second in rosters])
    return logit + generator.logistic(size=len(rosters)) > 0


def fit_models(log, tuning_iterations=0, **options):
    skill = SkillSettings(tuning_iterations=tuning_iterations, **options)
    return fit_model_set(log, ModelSettings(skill=skill), [NAME])


def compute_signals(models, log):
    return models.compute_signals(models.vocabulary.encode_log(log).matches, [NAME])[NAME]


def predict_probabilities(models, log):
    return 1 / (1 + np.exp(-compute_signals(models, log)["logit"]))


def learn_log(models, log):
    models.vocabulary.extend(log)
    models.update_state(models.vocabulary.encode_log(log).matches)


def rate_players(models, ids):
    codes = models.vocabulary.encode_ids("player_id", pl.Series([str(each) for each in ids]))
    return models.components[NAME].rate_players(codes, models.state_time_days)


def assert_finite(models, log):
    component = models.components[NAME]
    for name, values in (component.state | compute_signals(models, log)).items():
        assert np.isfinite(values).all(), name
