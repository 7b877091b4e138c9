"""Plots attention weights. Cells have a fixed size, so the figure grows with the token count."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qdup.display.images import select_fonts
from qdup.display.markdown import replace_control_characters
from qdup.errors import QdupError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PLOT_TOKENS = 120  # per question; exceeds every row's default `max_tokens`
MAX_LABEL_CHARACTERS = 24
CELL_INCHES = 0.24


def heatmaps(alignments: Sequence[pd.DataFrame], title: str = "") -> Figure:
    """Plots attention weights as heatmaps.

    Args:
        alignments: The tables that `qdup.align` returns.
        title: The figure's title.

    Returns:
        A figure with one panel per table, stacked vertically.

    Raises:
        QdupError: A question has too many tokens to plot.
    """
    from matplotlib.figure import Figure

    if (token_count := max(max(table.shape) for table in alignments)) > MAX_PLOT_TOKENS:
        raise QdupError(
            f"a question has {token_count} tokens, and a plot shows at most "
            f"{MAX_PLOT_TOKENS}; shorten it"
        )
    tokens = [str(token) for table in alignments for token in (*table.index, *table.columns)]
    layout = _VerticalLayout(
        Figure((CELL_INCHES, CELL_INCHES), dpi=100), select_fonts(title + "".join(tokens))
    )
    if title:
        layout.add_heading(title, font_size=12)
    for panel_index, table in enumerate(alignments):
        weights = table.to_numpy()
        row_labels = table.index.tolist() if table.index.name else []
        # At least three times the uniform weight, so uniform attention is light at any length.
        max_weight = min(max(weights.max(), 3 / weights.shape[1]), 1)
        layout.add_heading(_describe_panel(alignments, panel_index))
        layout.add_heatmap(weights, row_labels, table.columns.tolist(), max_weight)
        layout.add_colorbar(max_weight)
    return layout.crop_figure()


def _describe_panel(alignments: Sequence[pd.DataFrame], panel_index: int) -> str:
    key_sides = [table.columns.name for table in alignments]
    query_side, key_side = alignments[panel_index].index.name, key_sides[panel_index]
    if query_side:
        heading = f"Each word of the {query_side} text (rows) attends over the {key_side}"
    else:
        heading = f"Attention over the {key_side} text"
    if key_sides.count(key_side) > 1:
        heading += f", in block {key_sides[: panel_index + 1].count(key_side)}"
    return heading


class _VerticalLayout:
    """Stacks elements from the top of one axes, in units of a cell.

    Matplotlib's ticks and layout engine would take longer than a small model's epoch.
    """

    def __init__(self, figure: Figure, font_families: list[str]) -> None:
        self.figure, self.font_families = figure, font_families
        self.axes: Axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(1, 0))
        self.axes.set_axis_off()
        self.y_offset = 0.0  # the top of the next element
        self.x_extents = [(0.0, 0.0)]  # the left and right bounds of each element

    def add_heading(self, text: str, font_size: int = 10) -> None:
        text = replace_control_characters(text)
        self.y_offset += self._add_text(0, self.y_offset, text, font_size, va="top") + 0.4

    def add_heatmap(
        self,
        weights: np.ndarray,
        row_labels: list[str],
        column_labels: list[str],
        max_weight: float,
    ) -> None:
        row_count, column_count = weights.shape
        x_edges, y_edges = np.arange(column_count + 1), np.arange(row_count + 1) + self.y_offset
        self.axes.pcolormesh(
            x_edges, y_edges, weights, cmap="Blues", vmin=0, vmax=max_weight, ec="0.85", lw=0.3
        )
        self.x_extents.append((0, column_count))
        for y_center, label in zip(y_edges + 0.5, row_labels, strict=False):
            self._add_text(-0.2, y_center, _format_label(label), ha="right", va="center")
        label_style: dict[str, Any] = {"rotation": 60, "rotation_mode": "xtick", "va": "top"}
        label_heights = [
            self._add_text(x_center, y_edges[-1] + 0.2, _format_label(label), **label_style)
            for x_center, label in zip(x_edges + 0.5, column_labels, strict=False)
        ]
        self.y_offset = y_edges[-1] + max(label_heights) + 0.7

    def add_colorbar(self, max_weight: float) -> None:
        y_edges, y_center = (self.y_offset, self.y_offset + 0.5), self.y_offset + 0.25
        self.axes.pcolormesh(np.linspace(0, 5, 51), y_edges, [range(50)], cmap="Blues")
        self._add_text(-0.2, y_center, "Weight 0", font_size=9, ha="right", va="center")
        self._add_text(5.2, y_center, f"{max_weight:.2g}", font_size=9, va="center")
        self.y_offset += 1.5

    def crop_figure(self) -> Figure:
        """Resizes the figure to the bounding box of its elements, and returns it."""
        left, right = np.min(self.x_extents) - 0.5, np.max(self.x_extents) + 0.5
        self.axes.set(xlim=(left, right), ylim=(self.y_offset - 0.3, -0.5))
        self.figure.set_size_inches(
            CELL_INCHES * (right - left), CELL_INCHES * (self.y_offset + 0.2)
        )
        return self.figure

    def _add_text(
        self, x_position: float, y_position: float, text: str, font_size: int = 10, **style: Any
    ) -> float:
        """Draws `text` literally, never as TeX, and returns its height."""
        style |= {"family": self.font_families, "parse_math": False, "usetex": False}
        artist = self.axes.text(x_position, y_position, text, size=font_size, **style)
        bounding_box = artist.get_window_extent().transformed(self.axes.transData.inverted())
        self.x_extents.append((bounding_box.xmin, bounding_box.xmax))
        return abs(bounding_box.height)


def _format_label(token: str) -> str:
    label = token or "(blank)"
    if len(label) > MAX_LABEL_CHARACTERS:
        label = f"{label[: MAX_LABEL_CHARACTERS - 1]}…"
    return replace_control_characters(label)
