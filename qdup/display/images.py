"""Renders figures to PNG files. Matplotlib is imported lazily: it loads slowly."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from qdup.io.atomic import validate_output_path, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_FONT = "DejaVu Sans"
# It has a placeholder glyph for every script, which prevents missing-glyph warnings.
FALLBACK_FONT = "Last Resort High-Efficiency"


def validate_png_path(path: str | os.PathLike[str]) -> Path:
    """Validates a plot's output path. Requiring `.png` prevents overwriting a data file.

    Args:
        path: The output path.

    Returns:
        The validated path.

    Raises:
        QdupError: The suffix is not `.png`, or the parent directory does not exist.
    """
    return validate_output_path(path, [], [".png"])


def save_png(figure: Figure, path: Path) -> None:
    """Writes `figure` to `path` atomically, as a PNG image."""
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format="png")


def select_fonts(text: str) -> list[str]:
    """Selects installed fonts that cover a text's characters.

    Args:
        text: All text in a figure.

    Returns:
        Font families in fallback order, from `DEFAULT_FONT` to `FALLBACK_FONT`.
    """
    from matplotlib.font_manager import fontManager, get_font

    path_by_family = {
        font.name: font.fname
        for font in fontManager.ttflist
        if (font.weight, font.style) == (400, "normal")
    }
    families, missing_code_points = [DEFAULT_FONT], set(map(ord, text))
    for family in DEFAULT_FONT, *sorted(path_by_family.keys() - {DEFAULT_FONT, FALLBACK_FONT}):
        if not missing_code_points:
            break
        charmap = get_font(path_by_family[family]).get_charmap()
        if covered_code_points := missing_code_points & charmap.keys():
            families.append(family)
            missing_code_points -= covered_code_points
    return [*dict.fromkeys(families), FALLBACK_FONT]
