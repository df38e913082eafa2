"""Figure 5 of the OptMatch paper: heroes and players in an embedding space."""

from collections.abc import Callable, Iterator

import polars as pl
from markupsafe import Markup

from optmatch_ml.report.svg import (
    BLUE,
    CHARACTER_WIDTH,
    GREY,
    GRID,
    INK,
    MAX_LABEL_LENGTH,
    Scale,
    build_element,
    build_figure,
    clean_text,
    draw_legend,
    draw_marker,
    draw_text,
)

WIDTH, HEIGHT, TOP = 520, 440, 42
MAX_ROLE_COUNT = 6
MAX_LABEL_COUNT = 40
LABEL_HEIGHT = 12


def list_roles(points: pl.DataFrame) -> list[str]:
    """Return the most frequent roles of `points` in text order. Each gets its own marker."""
    counts = points["role"].drop_nulls().value_counts().sort("count", "role", descending=True)
    return sorted(counts["role"].head(MAX_ROLE_COUNT))


def draw_projection(
    points: pl.DataFrame, roles: list[str], get_label: Callable[[str], str], description: str
) -> Markup:
    """Draw a frame of a `Projection`. Outliers are circled, and are the first to get a label."""
    top = TOP if roles else 1
    x = Scale.enclose(points["x"], (8, WIDTH - 8))
    y = Scale.enclose(points["y"], (HEIGHT - 8, top + 8))
    frame = {"x": 1, "y": top, "width": WIDTH - 2, "height": HEIGHT - top - 1}
    parts = [build_element("rect", fill="none", stroke=GRID, rx=6, **frame)]
    parts += draw_legend(roles, 4, 12, WIDTH - 8)
    labels = []
    for row in points.iter_rows(named=True):
        label, center = get_label(row["id"]), (x(row["x"]), y(row["y"]))
        tooltip = ", ".join(filter(None, [label, row["role"], f"{row['match_count']:,} matches"]))
        if row["role"] in roles:
            parts.append(draw_marker(roles.index(row["role"]), *center, tooltip, opacity=0.75))
        else:
            color = GREY if roles else BLUE
            parts.append(draw_marker(0, *center, tooltip, opacity=0.45, fill=color))
        if row.get("is_outlier"):
            ring = {"cx": center[0], "cy": center[1], "r": 8}
            parts.append(build_element("circle", fill="none", stroke=INK, stroke_width=1.5, **ring))
        labels.append((not row.get("is_outlier"), label, *center))
    labels.sort(key=lambda entry: entry[0])
    return build_figure(WIDTH, HEIGHT, description, [*parts, *_place_labels(labels)])


def _place_labels(labels: list[tuple[bool, str, float, float]]) -> Iterator[Markup]:
    """Yield, in order, the labels that overlap no earlier one."""
    boxes: list[tuple[float, float, float]] = []  # left, right, middle
    for is_ordinary, label, x, y in labels:
        text = clean_text(label, MAX_LABEL_LENGTH)
        width, gap = len(text) * CHARACTER_WIDTH, 6 if is_ordinary else 10
        left = x + gap if x + gap + width < WIDTH else x - gap - width
        if len(boxes) < MAX_LABEL_COUNT and not any(
            left < right + 14 and start < left + width + 14 and abs(y - middle) < LABEL_HEIGHT + 3
            for start, right, middle in boxes
        ):
            boxes.append((left, left + width, y))
            outline = {"stroke": "#fff", "stroke_width": "2.5", "paint_order": "stroke"}
            weight = "normal" if is_ordinary else "bold"
            yield draw_text(text, left, y, "start", font_weight=weight, **outline)
