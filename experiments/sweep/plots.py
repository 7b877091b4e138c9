"""Plots a sweep: the learning curve of each trial, and its best accuracy against each setting."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.sweep.search import TrialResult

STATUS_COLORS = {"best": "C3", "complete": "C0", "pruned": "0.65"}


def plot_sweep(results: Sequence[TrialResult], title: str, metric_name: str = "accuracy") -> Figure:
    """Plots the trials of a sweep.

    Args:
        results: The trials, whose points all have the same keys.
        title: The title of the figure.
        metric_name: The name of the dev metric, for the vertical axis.

    Returns:
        A figure with one panel of learning curves, and one scatter plot per setting.
    """
    setting_names = list(results[0].point)
    best_result = max(results, key=lambda result: result.best_accuracy)
    figure = Figure((4 + 2.2 * len(setting_names), 3.6), dpi=120, layout="constrained")
    figure.suptitle(title, size="medium", parse_math=False)
    curve_axes, *setting_axes = figure.subplots(
        1, 1 + len(setting_names), sharey=True, width_ratios=[3] + [2] * len(setting_names)
    )
    curve_axes.set(xlabel="Epoch", ylabel=f"Dev {metric_name} (%)")
    curve_axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for result in sorted(results, key=lambda result: result.best_accuracy):
        status = "best" if result is best_result else "pruned" if result.pruned else "complete"
        color = STATUS_COLORS[status]
        percentages = [100 * accuracy for accuracy in result.dev_accuracies]
        epochs = range(1, len(percentages) + 1)
        curve_axes.plot(epochs, percentages, ".-", c=color, lw=0.8, ms=3, label=status)
        for name, axes in zip(setting_names, setting_axes, strict=True):
            axes.plot(result.point[name], max(percentages), "o", c=color, ms=4)

    for name, axes in zip(setting_names, setting_axes, strict=True):
        values = sorted({result.point[name] for result in results})
        axes.set(xlabel=name, xmargin=0.15)
        if name == "l2" and len(values) > 3:
            axes.set_xscale("symlog", linthresh=1e-7, linscale=0.5)  # a log scale can't show 0
            axes.set(xlim=(-1e-7, 0.03), xticks=[0, 1e-6, 1e-4, 1e-2])
        elif len(values) <= 3 or name == "vectors":
            axes.set_xticks(values, map(str, values))
    for axes in figure.axes:
        axes.grid(color="0.92")
    lines_by_status = {line.get_label(): line for line in reversed(curve_axes.lines)}
    figure.legend(lines_by_status.values(), lines_by_status.keys(), loc="outside right center")
    return figure
