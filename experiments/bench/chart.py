"""Plots qdup's speedup over each baseline."""

import statistics
from typing import Any

from matplotlib.figure import Figure

from experiments.bench import find_peers
from experiments.bench.measurements import compute_ratios
from experiments.bench.training import (
    PLAIN_KERAS_LABEL,
    QDUP_LABEL,
    SPARSE_TORCH_LABEL,
    TORCH_LABEL,
)

type SpeedupsByLabel = dict[str, list[float]]  # one speedup per round


def plot_speedups(results: dict[str, Any]) -> Figure:
    """Plots the median and the range of each speedup as a bar.

    Args:
        results: The measurements by part; at least one of `training` and `find`.

    Returns:
        A figure with one panel per baseline.
    """
    panels = _collect_panels(results)
    bar_counts = [len(speedups) for speedups in panels.values()]
    figure_height = 0.24 * sum(bar_counts) + 0.6 * len(panels) + 0.5
    figure = Figure((9.5, figure_height), dpi=120, layout="constrained")
    panel_axes = figure.subplots(len(panels), squeeze=False, height_ratios=bar_counts)[:, 0]
    for panel_index, (title, speedups) in enumerate(panels.items()):
        axes = panel_axes[panel_index]
        medians = [statistics.median(values) for values in speedups.values()]
        margins = [
            [abs(statistics.median(values) - get_bound(values)) for values in speedups.values()]
            for get_bound in (min, max)
        ]
        bars = axes.barh([*speedups], medians, xerr=margins, color=f"C{panel_index}", ecolor="0.3")
        axes.bar_label(bars, fmt="%.1f", padding=4)
        axes.axvline(1, color="black", lw=0.8)
        axes.set_title(title, loc="left", size="medium")
        axes.margins(x=0.12, y=0.15 / len(speedups))
        axes.invert_yaxis()
    panel_axes[-1].set_xlabel("Times as fast: the median and range. The line marks the peer.")
    return figure


def _collect_panels(results: dict[str, Any]) -> dict[str, SpeedupsByLabel]:
    panels: dict[str, SpeedupsByLabel] = {}
    for row_result in results.get("training", []):
        throughputs = row_result["pairs_per_second"]
        for baseline in PLAIN_KERAS_LABEL, TORCH_LABEL, SPARSE_TORCH_LABEL:
            if baseline in throughputs:
                speedups = panels.setdefault(f"Training, beside {baseline}", {})
                speedups[row_result["row"]] = compute_ratios(
                    throughputs[QDUP_LABEL], throughputs[baseline]
                )
    if find_result := results.get("find"):
        panels["find, beside each peer"] = find_peers.compute_speedups(find_result)
    return panels
