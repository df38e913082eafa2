"""The parts of a prediction."""

import numpy as np
import polars as pl

from optmatch_ml.champion import Champion
from optmatch_ml.encoding import EncodedLog
from optmatch_ml.outcomes import build_outcomes


def explain_predictions(champion: Champion, log: EncodedLog, rows: pl.DataFrame) -> pl.DataFrame:
    """Return one row per factor for the first listed side of each match. `log` encodes `rows`.

    Within a match, `logit` sums to the predicted log-odds and `contribution` to `win_probability`.
    The probability beyond an even match's is divided among the factors in proportion to `logit`.
    A champion that has no parts of its own is explained by the skill filter's, and `other` is its
    difference from the filter. That row is absent where it is zero.
    """
    from optmatch_ml.skill.features import CONTRIBUTION_NAMES  # imports Numba, which is slow

    factors = ("even_match", *CONTRIBUTION_NAMES, "other")
    models, name = champion.models, champion.model_name
    signals = models.compute_signals(log.matches, [name, "skill-filter"])
    outcomes = build_outcomes(models.components[name].parameters, signals[name], log.matches)
    parts = signals[name].get("contributions", signals["skill-filter"]["contributions"])
    remainder = outcomes.logit - parts.sum(axis=1, dtype=np.float64)
    logits = np.column_stack([np.zeros(len(parts)), parts, remainder])  # (match, factor)

    even = (1 - outcomes.draw_probability) / 2
    total = np.where(np.abs(outcomes.logit) < 1e-9, 1e-9, outcomes.logit)
    slope = even * np.tanh(total / 2) / total
    frames = []
    for side, sign, probability in (
        ("first_side", 1, outcomes.win_probability),
        ("second_side", -1, outcomes.loss_probability),
    ):
        contributions = sign * logits * slope[:, None]
        contributions[:, 0] = even
        index = log.index.select("match_id", side=side, win_probability=probability)
        frames.append(
            index[np.repeat(np.arange(len(index)), len(factors))].with_columns(
                factor=pl.Series(factors * len(index)),
                logit=sign * logits.ravel() + 0.0,  # adding zero turns -0.0 into 0.0
                contribution=contributions.ravel() + 0.0,
            )
        )
    sides = rows.select("match_id", "side").unique("match_id", keep="first", maintain_order=True)
    return (
        sides.join(pl.concat(frames), on=["match_id", "side"], maintain_order="left_right")
        .filter((pl.col("factor") != "other") | (pl.col("logit").abs() > 1e-9))
        .select("match_id", "side", "factor", "logit", "contribution", "win_probability")
    )
