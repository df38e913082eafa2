"""Fills the templates."""

import base64
import hashlib
import math
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from optmatch_ml.analytics import drift, pair_effects, projections
from optmatch_ml.analytics.significance import FALSE_DISCOVERY_RATE
from optmatch_ml.registry import COMPONENTS
from optmatch_ml.report.content import ReportContent
from optmatch_ml.report.figures import Figures, draw_figures
from optmatch_ml.report.summary import describe_changes, find_champion_row, list_warnings
from optmatch_ml.report.svg import clean_text
from optmatch_ml.report.tables import Tables, build_tables


@dataclass(frozen=True)
class Report:
    """The page, and its parts for other viewers."""

    html: str
    changes: list[str]
    warnings: list[str]
    figures: Figures
    tables: Tables


def render_report(content: ReportContent) -> Report:
    """Return the report. It needs no network, and without scripts it only cannot sort or search."""
    figures, tables = draw_figures(content), build_tables(content)
    changes, warnings = describe_changes(content, tables), list_warnings(content, tables)
    script, style = (
        files(__package__).joinpath("templates", name).read_text("utf-8")
        for name in ("report.js", "report.css")
    )
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: clean_text(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format_number
    html = environment.get_template("report.html").render(
        content=content,
        facts=content.facts,
        analysis=content.analysis,
        champion=find_champion_row(content),
        members="heroes" if content.vertex_kind == "hero" else "players",
        figures=figures,
        tables=tables,
        changes=changes,
        warnings=warnings,
        components=COMPONENTS,
        false_discovery_rate=FALSE_DISCOVERY_RATE,
        min_pair_match_count=pair_effects.MIN_PAIR_MATCH_COUNT,
        outlier_deviations=projections.OUTLIER_DEVIATIONS,
        shift_threshold=drift.SHIFT_THRESHOLD,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return Report(html, changes, [sentence for _, sentence in warnings], figures, tables)


def format_number(value: float | None, specification: str = ",") -> str:
    """Return `value` in a format of Python's mini-language, or nothing if it is absent."""
    return "" if value is None or math.isnan(value) else format(value, specification)
