"""The search space of each paper, expanded to a deterministic list of points."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from qdup.models.registry import find_row, is_extension

type Point = dict[str, Any]  # `Config` fields, and `vectors`: an index into the vector sources
type SearchSpace = dict[str, BaseDistribution]

GRID_SPACE: SearchSpace = {  # Tung and Xu, sections 4.2 and 4.3
    "keep_prob": CategoricalDistribution([tenths / 10 for tenths in range(1, 9)]),
    "l2": CategoricalDistribution([0.001, 0.01]),
    "tune_embeddings": CategoricalDistribution([True, False]),
}
RANDOM_SPACE: SearchSpace = {  # Ampomah, Park and Lee specify only the range of `keep_prob`
    "keep_prob": FloatDistribution(0.1, 0.9),
    "l2": FloatDistribution(1e-7, 1e-2, log=True),
    "relu_layers": IntDistribution(1, 3),
    "tune_embeddings": GRID_SPACE["tune_embeddings"],
}


def build_search_space(
    row: str, strategy: str, fixed_settings: Mapping[str, Any], source_count: int
) -> SearchSpace:
    """Selects the settings to search.

    Args:
        row: The name of the model preset. Settings that don't apply to it are excluded.
        strategy: `"grid"` or `"random"`.
        fixed_settings: The settings that the user specified, which are excluded.
        source_count: The number of vector sources. More than 1 adds the dimension `vectors`.

    Returns:
        The distribution of each searched setting.
    """
    builder, config, input_kind = find_row(row)
    has_vectors = input_kind != "codes"
    is_applicable = {
        "relu_layers": builder == "relation:build_relation",
        "keep_prob": has_vectors,
        "tune_embeddings": has_vectors and (strategy == "grid" or config.tune_embeddings),
    }
    space = GRID_SPACE if strategy == "grid" else RANDOM_SPACE
    if strategy == "random" and is_extension(row):  # these underfit at the papers' dropout rates
        default_rate = config.learning_rate
        space = {
            "keep_prob": FloatDistribution(0.7, 1),
            "learning_rate": FloatDistribution(default_rate / 4, default_rate * 4, log=True),
        }
    space = {
        name: distribution
        for name, distribution in space.items()
        if is_applicable.get(name, True) and name not in fixed_settings
    }
    if source_count > 1:
        space["vectors"] = CategoricalDistribution(range(source_count))
    return space


def make_grid_points(space: SearchSpace, default_point: Point) -> list[Point]:
    """Enumerates a grid.

    Args:
        space: Categorical distributions only.
        default_point: The row's default settings, which need not be on the grid.

    Returns:
        `default_point`, then the other points of the grid in a fixed pseudorandom order.
    """
    distributions: Any = space.values()
    grid = product(*(distribution.choices for distribution in distributions))
    points = [dict(zip(space, values, strict=True)) for values in grid]
    order = np.random.RandomState(0).permutation(len(points))
    return [default_point, *(points[index] for index in order if points[index] != default_point)]


def make_random_points(space: SearchSpace, default_point: Point, point_count: int) -> list[Point]:
    """Samples points with a fixed seed.

    Args:
        space: The distributions to sample.
        default_point: The row's default settings.
        point_count: The length of the result. A smaller count gives a prefix of a larger one.

    Returns:
        `default_point`, then `point_count - 1` samples.
    """
    rng = np.random.RandomState(0)  # unlike `Generator`, its output is stable across NumPy releases
    samples = [
        {name: _sample_value(distribution, rng) for name, distribution in space.items()}
        for _ in range(point_count - 1)
    ]
    return [default_point, *samples]


def _sample_value(distribution: Any, rng: np.random.RandomState) -> Any:
    """Draws one value. Floats are rounded to two digits, since they appear in directory names."""
    match distribution:
        case CategoricalDistribution():
            return distribution.choices[rng.randint(len(distribution.choices))]
        case IntDistribution():
            return rng.randint(distribution.low, distribution.high + 1)
        case FloatDistribution(log=True):
            log_value = rng.uniform(*np.log([distribution.low, distribution.high]))
            return float(f"{np.exp(log_value):.1e}")
    return round(rng.uniform(distribution.low, distribution.high), 2)
