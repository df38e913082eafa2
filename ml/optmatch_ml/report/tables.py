"""The tables that a report has data for, with display names and a bounded length."""

import polars as pl

from optmatch_ml.analytics.hero_balance import HeroBalance
from optmatch_ml.analytics.pair_effects import rank_pairs
from optmatch_ml.analytics.queries import rank_members
from optmatch_ml.matches import MemberKind
from optmatch_ml.report.content import ReportContent

MIN_PAIR_COUNT = 10
MAX_PAIR_COUNT = 100
MAX_CHANGE_COUNT = 50
MAX_ROW_COUNT = 2_000
MAX_REJECTED_COUNT = 200

type Tables = dict[str, pl.DataFrame]


def build_tables(content: ReportContent) -> Tables:
    """Return every table that has a row, by name."""
    pairs = content.analysis.pairs
    tables = {
        "top_synergies": _select_pairs(content, pairs.synergies, 1),
        "weakest_synergies": _select_pairs(content, pairs.synergies, -1),
        "top_counters": _select_pairs(content, pairs.counters, 1),
        "communities": _list_communities(content),
        "drift": content.drift,
        "rejected_records": content.rejected.head(MAX_REJECTED_COUNT),
    }
    outliers = [
        projection.heroes.filter("is_outlier").select(
            "id", "role", "nearest_role", "role_distance", "match_count", space=pl.lit(space)
        )
        for space, projection in content.projections.items()
    ]
    if outliers:
        ranked = pl.concat(outliers).sort("role_distance", descending=True, maintain_order=True)
        tables["role_outliers"] = _label_ids(content, ranked, "id")
    if content.analysis.balance:
        tables["hero_balance"] = _tabulate_balance(content, content.analysis.balance)
    if len(content.catalog.players):
        leaders = rank_members(content.catalog).head(MAX_ROW_COUNT).drop("player_name")
        changes = content.rating_changes.head(MAX_CHANGE_COUNT)
        for name, frame in (("leaderboard", leaders), ("rating_changes", changes)):
            named = frame.with_columns(player="player_id")
            tables[name] = _label_ids(content, named, "player", kind="player")
    return {name: frame for name, frame in tables.items() if len(frame)}


def _label_ids(
    content: ReportContent, frame: pl.DataFrame, *columns: str, kind: MemberKind | None = None
) -> pl.DataFrame:
    return frame.with_columns(
        pl.Series(name, [content.get_label(value, kind) for value in frame[name]], pl.String)
        for name in columns
    )


def _select_pairs(content: ReportContent, pairs: pl.DataFrame, sign: int) -> pl.DataFrame:
    """Return the significant pairs whose effect has `sign`, filled up to `MIN_PAIR_COUNT`."""
    ranked = rank_pairs(pairs.filter(sign * pl.col("effect") > 0), sign)
    count = min(max(int(ranked["is_significant"].sum()), MIN_PAIR_COUNT), MAX_PAIR_COUNT)
    return _label_ids(content, ranked.head(count), "first", "second")


def _list_communities(content: ReportContent) -> pl.DataFrame:
    vertices = _label_ids(
        content, content.analysis.graphs.vertices.filter(is_isolated=False), "hero"
    )
    return vertices.group_by("community", maintain_order=True).agg(size=pl.len(), members="hero")


def _tabulate_balance(content: ReportContent, balance: HeroBalance) -> pl.DataFrame:
    """Return the heroes with a column `era_N` of effects per era, and the last one's `change`."""
    era_count = len(content.analysis.era_names)
    roles = content.catalog.heroes.select("role", hero="id")
    heroes = balance.heroes.join(roles, "hero", "left", maintain_order="left")
    if era_count > 1:
        for index in range(era_count):
            effects = balance.eras.filter(era=index).select("hero", **{f"era_{index}": "effect"})
            heroes = heroes.join(effects, "hero", "left", maintain_order="left")
        change = pl.col(f"era_{era_count - 1}") - pl.col(f"era_{era_count - 2}")
        heroes = heroes.with_columns(change=change)
    is_frequent = pl.col("match_count").rank("ordinal", descending=True) <= MAX_ROW_COUNT
    return _label_ids(content, heroes.filter(is_frequent), "hero")
