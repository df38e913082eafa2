"""The sentences that open a report: what changed, and what needs attention."""

from collections.abc import Iterator
from datetime import UTC, timedelta
from typing import Any

import polars as pl

from optmatch_ml.analytics.significance import FALSE_DISCOVERY_RATE
from optmatch_ml.evaluation.gate import MIN_IMPROVEMENT
from optmatch_ml.report.content import ReportContent
from optmatch_ml.report.tables import Tables

OWN_MODELS = ("ensemble", "skill-filter", "optmatch-net")
COMPARISON_AGE = timedelta(days=6.5)  # a week, less the variation in a nightly run's start time
IMBALANCE_POINTS = 3.0
MAX_CALIBRATION_GAP = 0.05
LISTED_NAME_COUNT = 3


def describe_changes(content: ReportContent, tables: Tables) -> list[str]:
    """Return the sentences on the model and the game."""
    sentences = [
        *_describe_champion(content),
        *_describe_trend(content),
        *_describe_pairs(content, tables),
    ]
    if (changes := tables.get("rating_changes")) is not None:
        row = changes.row(0, named=True)
        sentences.append(
            f"The largest rating change since {content.facts.reference_time:%Y-%m-%d} is "
            f"{row['change']:+.2f}, for {row['player']}."
        )
    return sentences


def list_warnings(content: ReportContent, tables: Tables) -> list[tuple[str, str]]:
    """Return what needs attention, each as the id of its section and a sentence."""
    warnings = [("models", sentence) for sentence in _list_model_warnings(content)]
    if (heroes := tables.get("hero_balance")) is not None:
        for verb, is_past_limit, order in (
            ("add", pl.col("lower") > IMBALANCE_POINTS, -pl.col("lower")),
            ("cost", pl.col("upper") < -IMBALANCE_POINTS, pl.col("upper")),
        ):
            if len(names := heroes.filter("is_significant", is_past_limit).sort(order)["hero"]):
                effect = f"{verb} more than {IMBALANCE_POINTS:g} points of win probability"
                warnings.append(("balance", f"Heroes that {effect}: {_list_names(names)}."))
    # Where roles form no clusters, a distance from one says little about a hero's design.
    spaces = [space for space, view in content.projections.items() if view.has_role_clusters]
    outliers = tables.get("role_outliers")
    if outliers is not None and len(rows := outliers.filter(pl.col("space").is_in(spaces))):
        names = rows["id"].unique(maintain_order=True)
        warnings.append(("embeddings", f"Outliers for their role: {_list_names(names)}."))
    if len(shifted := content.drift.filter("is_shifted")["feature"]):
        sentence = f"The latest matches have a different distribution of {_list_names(shifted)}."
        warnings.append(("drift", sentence))
    if count := content.facts.recent_rejection_count:
        noun = "record" if count == 1 else "records"
        warnings.append(("rejected", f"The latest ingest rejected {count:,} {noun}."))
    return warnings


def find_champion_row(content: ReportContent) -> dict[str, Any] | None:
    """Return the champion's row of `content.models`, if a decisive match was scored."""
    name = content.facts.model_name
    return next((row for row in content.models.iter_rows(named=True) if row["model"] == name), None)


def _describe_champion(content: ReportContent) -> Iterator[str]:
    name = content.facts.model_name
    if (champion := find_champion_row(content)) is None:
        yield f"The champion is {name}. None of the latest matches has a winner to score it on."
        return
    yield (
        f"The champion model, {name}, predicted the winner of {champion['accuracy']:.1%} of the "
        f"latest {champion['match_count']:,} matches, each before it learned the result."
    )
    baselines = content.models.filter(~pl.col("model").is_in([name, *OWN_MODELS]))
    for row in baselines.drop_nans("difference").head(1).iter_rows(named=True):
        comparison = "is too close to tell apart from"
        if row["difference_lower"] > 0:
            comparison = "is significantly better than"
        elif row["difference_upper"] < 0:
            comparison = "is significantly worse than"
        yield (
            f"Its log loss of {champion['log_loss']:.4f} {comparison} that of the best baseline, "
            f"{row['model']} ({row['log_loss']:.4f})."
        )


def _describe_trend(content: ReportContent) -> Iterator[str]:
    facts, points = content.facts, content.trend.filter(model="champion")
    earlier = points.filter(pl.col("iteration") < facts.iteration)
    if earlier.is_empty() or len(earlier) == len(points):
        return
    threshold = facts.created_at.astimezone(UTC) - COMPARISON_AGE
    last_week = earlier.filter(pl.col("created_at") <= threshold)
    row = (last_week if len(last_week) else earlier).row(-1, named=True)
    change = points["log_loss"][-1] - row["log_loss"]
    direction = "lower (better)" if change < 0 else "higher (worse)"
    yield (
        f"Its log loss is {abs(change):.4f} {direction} than in iteration {row['iteration']}, on "
        f"{row['created_at']:%Y-%m-%d}, which was scored on earlier matches."
    )


def _describe_pairs(content: ReportContent, tables: Tables) -> Iterator[str]:
    if content.analysis.pairs.synergies.is_empty() and content.analysis.pairs.counters.is_empty():
        yield "No pair has enough matches, both together and apart, to measure an interaction."
    unconfirmed = []
    for table, noun, relation in (
        ("top_synergies", "synergy", "with"),
        ("top_counters", "counter", "against"),
    ):
        if table not in tables:
            continue
        row = tables[table].row(0, named=True)
        if row["is_significant"]:
            yield (
                f"The strongest {noun} is {row['first']} {relation} {row['second']}: "
                f"{row['effect']:+.1f} points of win probability, over {row['match_count']:,} "
                "matches."
            )
        else:
            unconfirmed.append(noun)
    if unconfirmed:
        yield (
            f"No {' or '.join(unconfirmed)} stands out from chance at a false discovery rate of "
            f"{FALSE_DISCOVERY_RATE:.0%}."
        )


def _list_model_warnings(content: ReportContent) -> Iterator[str]:
    facts = content.facts
    if facts.is_provisional:
        yield f"The model is provisional: {facts.match_count:,} matches are too few to rely on."
    if facts.is_pinned:
        yield "A rollback pinned the champion, so this iteration's model is not put in service."
    for row in content.models.iter_rows(named=True):
        if row["difference_upper"] < -MIN_IMPROVEMENT:
            yield f"{row['model']} is significantly better than the champion on the latest matches."
        elif row["model"] == "side-only" != facts.model_name and row["difference_lower"] <= 0:
            yield "The champion is not significantly better than a guess from the side alone."
    gap = pl.max_horizontal(
        pl.col("lower") - pl.col("predicted"), pl.col("predicted") - pl.col("upper")
    )
    worst = content.calibration.filter(gap > MAX_CALIBRATION_GAP).top_k(1, by=gap)
    for row in worst.iter_rows(named=True):
        yield (
            f"The champion is miscalibrated: sides that it gave {row['predicted']:.0%} won "
            f"{row['observed']:.0%} of {row['match_count']:,} matches."
        )


def _list_names(names: pl.Series) -> str:
    listed, omitted_count = ", ".join(names.head(LISTED_NAME_COUNT)), len(names) - LISTED_NAME_COUNT
    return f"{listed} and {omitted_count} more" if omitted_count > 0 else listed
