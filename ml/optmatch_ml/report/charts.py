"""The charts of model quality and match evenness."""

import numpy as np
import polars as pl
from markupsafe import Markup

from optmatch_ml.arrays import Array
from optmatch_ml.report.svg import (
    BLUE,
    GREY,
    PALETTE,
    Axis,
    Scale,
    build_element,
    build_figure,
    choose_step,
    draw_legend,
    draw_line,
    draw_marker,
    draw_text,
)

WIDTH, HEIGHT = 520, 320
LEFT, RIGHT, TOP, BOTTOM = 62, WIDTH - 20, 12, HEIGHT - 44
HISTOGRAM_WIDTH, HISTOGRAM_HEIGHT = 350, 240
MAX_BAR_COUNT = 30
format_percent = "{:.0%}".format


def draw_model_comparison(models: pl.DataFrame, champion_name: str) -> Markup:
    """Draw each model's log loss less the champion's, with the interval of that difference."""
    bounds = [0.0, *models["difference_lower"], *models["difference_upper"]]
    x = Scale.enclose(bounds, (140, RIGHT))
    parts = Axis(x, "Log loss less the champion's (right is worse)").draw_horizontal(TOP, BOTTOM)
    parts.append(draw_line((x(0), TOP), (x(0), BOTTOM), BLUE))
    for index, row in enumerate(models.drop_nans("difference").iter_rows(named=True)):
        y = TOP + (index + 0.5) * (BOTTOM - TOP) / len(models)
        is_champion = row["model"] == champion_name
        color, weight = (BLUE, "bold") if is_champion else (GREY, "normal")
        ends = (x(row["difference_lower"]), y), (x(row["difference_upper"]), y)
        parts += [
            draw_text(row["model"], 130, y, "end", font_weight=weight),
            draw_line(*ends, color, stroke_width=2),
            draw_marker(0, x(row["difference"]), y, f"{row['difference']:+.4f}", fill=color),
        ]
    return build_figure(WIDTH, HEIGHT, "Each model against the champion", parts)


def draw_calibration(bins: pl.DataFrame) -> Markup:
    """Draw the observed win rate against the predicted one."""
    x, y = Scale((0, 1), (LEFT, RIGHT)), Scale((0, 1), (BOTTOM, TOP))
    parts = [
        *Axis(x, "Predicted win probability", format_percent).draw_horizontal(TOP, BOTTOM),
        *Axis(y, "Observed win rate", format_percent).draw_vertical(LEFT, RIGHT),
        draw_line((LEFT, BOTTOM), (RIGHT, TOP), GREY, stroke_dasharray="4 4"),
    ]
    for row in bins.iter_rows(named=True):
        center, tooltip = x(row["predicted"]), f"{row['match_count']:,} matches"
        ends = (center, y(row["lower"])), (center, y(row["upper"]))
        parts.append(draw_line(*ends, BLUE, stroke_width=2, opacity=0.5))
        parts.append(draw_marker(0, center, y(row["observed"]), tooltip))
    return build_figure(WIDTH, HEIGHT, "Calibration of the champion", parts)


def draw_trend(trend: pl.DataFrame) -> Markup:
    """Draw each model's log loss against the iteration."""
    right = 2 * WIDTH - 20
    x = Scale.enclose(trend["iteration"], (LEFT, right))
    y = Scale.enclose(trend["log_loss"], (BOTTOM, TOP + 24))
    names = trend["model"].unique(maintain_order=True).to_list()
    parts = [
        *Axis(x, "Iteration", min_step=1).draw_horizontal(TOP + 24, BOTTOM),
        *Axis(y, "Log loss (lower is better)").draw_vertical(LEFT, right),
        *draw_legend(names, LEFT, TOP, right - LEFT),
    ]
    for index, name in reversed(list(enumerate(names))):  # the first is drawn on top
        rows = trend.filter(model=name).select("iteration", "log_loss").rows()
        points = " ".join(f"{x(step):.1f},{y(loss):.1f}" for step, loss in rows)
        color, width = PALETTE[index % len(PALETTE)], 1 if index else 2.5
        parts.append(
            build_element("polyline", points=points, fill="none", stroke=color, stroke_width=width)
        )
        parts += [draw_marker(index, x(step), y(loss), f"{name} {loss:.4f}") for step, loss in rows]
    return build_figure(2 * WIDTH, HEIGHT, "Log loss by iteration", parts)


def draw_histogram(values: Array, title: str, start: float = 0.0, is_share: bool = False) -> Markup:
    """Draw the distribution of `values` from `start`. The last bar also holds the top 0.5%."""
    span = float(np.quantile(values, 0.995, method="lower")) - start or 0.1
    step = choose_step(span / MAX_BAR_COUNT)
    if not is_share and np.all(values == np.round(values)):
        step = max(step, 1.0)
    indices = np.floor((np.minimum(values - start, span)) / step + 1e-9).astype(np.int64)
    shares = np.bincount(indices) / len(values)
    right, bottom = HISTOGRAM_WIDTH - 18, HISTOGRAM_HEIGHT - 44
    x = Scale((start, start + step * len(shares)), (LEFT, right))
    y = Scale((0, 1.05 * shares.max()), (bottom, TOP))
    format_tick = format_percent if is_share else "{:g}".format
    parts = [
        *Axis(x, title, format_tick, max(step, 0.01 * is_share)).draw_horizontal(bottom, bottom),
        *Axis(y, "Share of matches", format_percent, 0.01).draw_vertical(LEFT, right),
    ]
    width = (right - LEFT) / len(shares)
    for index, share in enumerate(shares.tolist()):
        tooltip = build_element("title", f"from {format_tick(start + index * step)}: {share:.1%}")
        box = {"x": LEFT + index * width, "y": y(share), "height": bottom - y(share)}
        parts.append(build_element("rect", tooltip, width=width - 1, fill=BLUE, **box))
    return build_figure(HISTOGRAM_WIDTH, HISTOGRAM_HEIGHT, title, parts)
