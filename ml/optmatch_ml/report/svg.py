"""SVG elements with escaped text, and the axes that charts share."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

# Okabe and Ito's palette, whose colours stay distinct under every common colour blindness.
PALETTE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
)
BLUE, ORANGE = PALETTE[:2]
INK, GREY, GRID = "#1f2933", "#7b8794", "#e4e7eb"
MARKER_PATHS = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M-3.5-3.5h7v7h-7z",
    "M0-5l4.5 8h-9z",
    "M0-5l5 5-5 5-5-5z",
    "M0 5l4.5-8h-9z",
)
CHARACTER_WIDTH = 6.2
MAX_TEXT_LENGTH = 500
MAX_LABEL_LENGTH = 22

type Interval = tuple[float, float]


def clean_text(text: str, max_length: int = MAX_TEXT_LENGTH) -> str:
    """Shorten `text`, and replace the characters that XML forbids or that reorder other text."""
    text = text if len(text) <= max_length else text[: max_length - 1] + "…"
    return re.sub("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]", "\ufffd", text)


def build_element(tag: str, *children: str, **attributes: str | float) -> Markup:
    """Return an element. Children that are not `Markup`, and all attributes, are escaped."""
    pairs = "".join(
        f' {name.rstrip("_").replace("_", "-")}="'
        f'{escape(value) if isinstance(value, str) else format(round(value, 2), "g")}"'
        for name, value in attributes.items()
    )
    content = "".join(
        child if isinstance(child, Markup) else escape(clean_text(child)) for child in children
    )
    return Markup(f"<{tag}{pairs}>{content}</{tag}>")


def draw_text(text: str, x: float, y: float, anchor: str = "middle", **more: str) -> Markup:
    """Return a line of text whose middle is at the height `y`."""
    return build_element("text", text, x=x, y=y + 4, text_anchor=anchor, **more)


def draw_line(
    start: Interval, end: Interval, color: str = GRID, **attributes: str | float
) -> Markup:
    """Return a line between two (x, y) points."""
    (x1, y1), (x2, y2) = start, end
    return build_element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=color, **attributes)


def draw_marker(index: int, x: float, y: float, tooltip: str, **more: str | float) -> Markup:
    """Return the marker of the series `index`, which differs in both shape and colour."""
    attributes = {"fill": PALETTE[index % len(PALETTE)]} | more
    path, position = MARKER_PATHS[index % len(MARKER_PATHS)], f"translate({x:.1f} {y:.1f})"
    title = build_element("title", tooltip)
    return build_element("path", title, d=path, transform=position, **attributes)


def draw_legend(labels: Sequence[str], left: float, top: float, width: float) -> list[Markup]:
    """Return the markers and labels of the series, wrapped in lines of `width`."""
    elements, x, y = [], left, top
    for index, label in enumerate(labels):
        text = clean_text(label, MAX_LABEL_LENGTH)
        if x + len(text) * CHARACTER_WIDTH + 14 > left + width:
            x, y = left, y + 16
        elements += [draw_marker(index, x + 5, y, label), draw_text(text, x + 14, y, "start")]
        x += len(text) * CHARACTER_WIDTH + 28
    return elements


def build_figure(width: float, height: float, description: str, parts: Iterable[str]) -> Markup:
    """Return an `svg` element that scales with its container."""
    return build_element(
        "svg",
        build_element("rect", width=width, height=height, fill="#fff"),
        *parts,
        viewBox=f"0 0 {width:g} {height:g}",
        width=width,
        height=height,
        role="img",
        aria_label=description,
        font_family="system-ui, sans-serif",
        font_size=11.5,
        fill=INK,
    )


def export_figure(figure: Markup) -> str:
    """Return a figure as the content of an SVG file, which unlike HTML needs the namespace."""
    return str(figure).replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)


@dataclass(frozen=True)
class Scale:
    """A linear map from `domain` to `pixels`."""

    domain: Interval
    pixels: Interval

    @classmethod
    def enclose(cls, values: Iterable[float], pixels: Interval) -> Scale:
        """Return a scale of the finite `values`, with a margin."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        margin = 0.06 * (max(finite) - min(finite)) or 0.01
        return cls((min(finite) - margin, max(finite) + margin), pixels)

    def __call__(self, value: float) -> float:
        (low, high), (start, end) = self.domain, self.pixels
        return start + (value - low) / (high - low) * (end - start)

    def list_ticks(self, min_step: float = 0.0) -> list[float]:
        """Return up to eight round values in the domain."""
        low, high = self.domain
        step = choose_step(max((high - low) / 7, min_step))
        first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
        return [index * step for index in range(first, last + 1)]


def choose_step(minimum: float) -> float:
    """Return the least of 1, 2 or 5 times a power of ten that is at least `minimum`."""
    unit = 10.0 ** math.floor(math.log10(minimum))
    return next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= minimum * 0.999)


@dataclass(frozen=True)
class Axis:
    """A scale with its title and the format of its ticks."""

    scale: Scale
    title: str
    format_tick: Callable[[float], str] = "{:g}".format
    min_step: float = 0.0

    def draw_horizontal(self, top: float, bottom: float) -> list[Markup]:
        """Return grid lines from `top` to `bottom`, with the labels below them."""
        elements = [draw_text(self.title, sum(self.scale.pixels) / 2, bottom + 32)]
        for tick in self.scale.list_ticks(self.min_step):
            x = self.scale(tick)
            elements.append(draw_line((x, top), (x, bottom)))
            elements.append(draw_text(self.format_tick(tick), x, bottom + 12))
        return elements

    def draw_vertical(self, left: float, right: float) -> list[Markup]:
        """Return grid lines from `left` to `right`, with the labels to their left."""
        position = f"translate({left - 48:g} {sum(self.scale.pixels) / 2:g}) rotate(-90)"
        elements = [draw_text(self.title, 0, 0, transform=position)]
        for tick in self.scale.list_ticks(self.min_step):
            y = self.scale(tick)
            elements.append(draw_line((left, y), (right, y)))
            elements.append(draw_text(self.format_tick(tick), left - 6, y, "end"))
        return elements
