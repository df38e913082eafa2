"""The figures that a report has data for."""

from functools import partial

import numpy as np
from markupsafe import Markup

from optmatch_ml.arrays import compute_sigmoid
from optmatch_ml.report import charts
from optmatch_ml.report.content import ReportContent
from optmatch_ml.report.graph_figure import Ring
from optmatch_ml.report.projection_figure import draw_projection, list_roles

type Figures = dict[str, Markup]


def draw_figures(content: ReportContent) -> Figures:
    """Return every figure as inline SVG, by name."""
    return (
        _draw_model_figures(content)
        | _draw_graphs(content)
        | _draw_projections(content)
        | _draw_evenness(content)
    )


def _draw_model_figures(content: ReportContent) -> Figures:
    figures = {}
    if len(content.models):
        figures["models"] = charts.draw_model_comparison(content.models, content.facts.model_name)
        figures["calibration"] = charts.draw_calibration(content.calibration)
    if content.trend["iteration"].n_unique() > 1:
        figures["trend"] = charts.draw_trend(content.trend)
    return figures


def _draw_graphs(content: ReportContent) -> Figures:
    graphs = content.analysis.graphs
    if graphs.vertices.is_empty():
        return {}
    ring = Ring.arrange(graphs.vertices, content.get_label)
    return {
        f"{name}_graph": ring.draw_graph(edges, is_directed=name == "suppression")
        for name, edges in (("synergy", graphs.synergy), ("suppression", graphs.suppression))
        if len(edges)
    }


def _draw_projections(content: ReportContent) -> Figures:
    figures = {}
    for space, projection in content.projections.items():
        roles = list_roles(projection.heroes)
        views = {content.vertex_kind: projection.heroes}
        if projection.players is not None and len(projection.players):
            views["player"] = projection.players
        for kind, points in views.items():
            get_label = partial(content.get_label, kind=kind)
            description = f"Each {kind} in the {space} space"
            figures[f"{space}_{kind}_embeddings"] = draw_projection(
                points, roles, get_label, description
            )
    return figures


def _draw_evenness(content: ReportContent) -> Figures:
    figures = {}
    if len(scored := content.analysis.outcomes.drop_nulls("margin")):
        for name, column, title in (
            ("score_difference", "margin", "Absolute score difference"),
            ("relative_score_difference", "relative_outcome", "Relative score difference"),
        ):
            figures[name] = charts.draw_histogram(scored[column].abs().to_numpy(), title)
    if len(content.models):
        logit = content.predictions.filter(model=content.facts.model_name)["logit"].to_numpy()
        figures["favourite_probability"] = charts.draw_histogram(
            compute_sigmoid(np.abs(logit)), "The favourite's win probability", 0.5, is_share=True
        )
    return figures
