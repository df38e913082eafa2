"""Figures 3 and 7 of the OptMatch paper, as chord diagrams, in which no labels can overlap."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from markupsafe import Markup

from optmatch_ml.report.svg import (
    BLUE,
    CHARACTER_WIDTH,
    GREY,
    INK,
    MAX_LABEL_LENGTH,
    ORANGE,
    PALETTE,
    build_element,
    build_figure,
    clean_text,
    draw_text,
)

LABEL_PITCH = 12.5
MIN_RADIUS = 150
MAX_VERTEX_RADIUS = 5.5
ARROW_LENGTH = 9


@dataclass(frozen=True)
class Ring:
    """Vertices on a circle around the origin, with a gap after each community."""

    vertices: pl.DataFrame  # those of `RelationshipGraphs`, with `label` and `angle`
    radius: float

    @classmethod
    def arrange(cls, vertices: pl.DataFrame, get_label: Callable[[str], str]) -> Ring:
        """Place the `vertices` of `RelationshipGraphs`, clockwise from the top."""
        slot = np.arange(len(vertices)) + vertices["community"].to_numpy()
        slot_count = slot[-1] + 1
        labels = pl.Series([get_label(hero) for hero in vertices["hero"]])
        placed = vertices.with_columns(label=labels, angle=math.tau * (slot / slot_count - 0.25))
        return cls(placed, max(slot_count * LABEL_PITCH / math.tau, MIN_RADIUS))

    def draw_graph(self, edges: pl.DataFrame, is_directed: bool) -> Markup:
        """Draw the vertices with `edges`, whose width is proportional to their weight."""
        longest = min(max(map(len, self.vertices["label"])), MAX_LABEL_LENGTH)
        half = round(self.radius + 26 + CHARACTER_WIDTH * longest)
        group = build_element(
            "g",
            *self._draw_edges(edges, is_directed),
            *self._draw_vertices(),
            transform=f"translate({half} {half})",
            class_="graph",
        )
        description = "Suppression graph" if is_directed else "Synergy graph"
        return build_figure(2 * half, 2 * half, description, [group])

    def _draw_edges(self, edges: pl.DataFrame, is_directed: bool) -> Iterator[Markup]:
        indices = {hero: index for index, hero in enumerate(self.vertices["hero"])}
        directions = np.exp(1j * self.vertices["angle"].to_numpy())  # points as complex numbers
        labels, max_weight = self.vertices["label"], np.abs(edges["weight"].to_numpy()).max()
        for source, target, weight in edges.iter_rows():
            a, b = indices[source], indices[target]
            start, end = directions[[a, b]] * (self.radius - MAX_VERTEX_RADIUS)
            depth = 0.9 - 0.33 * abs(directions[a] - directions[b])  # a short chord stays shallow
            color = BLUE if is_directed else ORANGE if weight > 0 else GREY
            relation = "over" if is_directed else "with"
            parts = [build_element("title", f"{labels[a]} {relation} {labels[b]}: {weight:+,}")]
            if is_directed:
                corners = end - directions[b] * np.array([0, ARROW_LENGTH + 4j, ARROW_LENGTH - 4j])
                parts.append(build_element("path", d=f"M{_format_points(*corners)}z", fill=color))
                end -= directions[b] * ARROW_LENGTH
            path = f"M{_format_points(start)}C{_format_points(depth * start, depth * end, end)}"
            width = 0.5 + 3 * abs(weight) / max_weight
            parts.append(
                build_element("path", d=path, fill="none", stroke=color, stroke_width=width)
            )
            opacity = 0.45 if weight < 0 or is_directed else 0.75
            yield build_element("g", *parts, opacity=opacity, data_ends=f"{a} {b}")

    def _draw_vertices(self) -> Iterator[Markup]:
        max_count = self.vertices["match_count"].to_numpy().max()
        for index, row in enumerate(self.vertices.iter_rows(named=True)):
            degrees, is_isolated = math.degrees(row["angle"]), row["is_isolated"]
            color = INK if is_isolated else PALETTE[(row["community"] - 1) % len(PALETTE)]
            radius = 1.5 + (MAX_VERTEX_RADIUS - 1.5) * math.sqrt(row["match_count"] / max_count)
            label, x = clean_text(row["label"], MAX_LABEL_LENGTH), self.radius + 10
            text = draw_text(label, x, 0, "start")
            if degrees > 90:  # keeps the text upright on the left half
                text = draw_text(label, -x, 0, "end", transform="rotate(180)")
            community = "no community" if is_isolated else f"community {row['community']}"
            yield build_element(
                "g",
                build_element(
                    "title", f"{row['label']}: {row['match_count']:,} matches, {community}"
                ),
                build_element("circle", cx=self.radius, r=radius, fill=color),
                text,
                transform=f"rotate({degrees:.1f})",
                data_vertex=index,
            )


def _format_points(*points: complex) -> str:
    return " ".join(f"{point.real:.0f},{point.imag:.0f}" for point in points)
