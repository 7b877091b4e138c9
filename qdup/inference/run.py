"""A finished run, as `qdup.load` returns it."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qdup.console import logger
from qdup.data.labels import Labels
from qdup.data.tasks import DEFAULT_COLUMN_NAMES, get_task
from qdup.errors import QdupError
from qdup.inference.pair_model import PairModel
from qdup.inference.run_directory import RunDirectory
from qdup.models.registry import ROWS
from qdup.models.user_code import CUSTOM_LAYERS
from qdup.runtime.startup import DEFAULT_BRANCH_COUNT, start_backend

if TYPE_CHECKING:
    from qdup.inference.saved_model import SavedModel


class Run(PairModel):
    """A trained model. It is loaded lazily, so input validation needn't wait for TensorFlow.

    Args:
        path: The run directory.

    Attributes:
        directory: The paths of the run's files.
        settings: The contents of settings.json, migrated to the current format.

    Raises:
        QdupError: `path` is not a finished run.
    """

    def __init__(self, path: Path) -> None:
        self.directory = run_directory = RunDirectory(path)
        self.settings = run_directory.read_settings()
        if not run_directory.metrics.exists():
            raise QdupError(f"{path}: hasn't finished training; repeat its command to resume it")
        with run_directory.report_read_errors(run_directory.settings):
            labels = self.settings["labels"]
            self.labels = Labels(**labels | {"names": tuple(labels["names"])})
            self.task = get_task(self.settings["row"], self.labels).select_columns(
                self.settings["data"].get("columns", DEFAULT_COLUMN_NAMES), keep_aliases=True
            )
            name_suffix = ", trained on the sample" if self.settings["data"]["is_sample"] else ""
        self.name = self.settings["row"] + name_suffix
        self._custom_layers = dict(CUSTOM_LAYERS)  # a later import may reuse a class name

    @functools.cached_property
    def model(self) -> SavedModel:
        """The model and its embeddings. The first access starts TensorFlow and loads them."""
        row = ROWS.get(self.settings["row"])  # None if the row is not in the registry
        start_backend(row.branch_count if row else DEFAULT_BRANCH_COUNT)
        from qdup.inference.saved_model import SavedModel

        if self.settings["data"]["is_sample"]:
            logger.info(
                f"{self.settings['row']} was trained on the sample, so it is only a demonstration."
            )
        return SavedModel(self.directory, self._custom_layers)

    def predict_probabilities(self, pairs: pd.DataFrame) -> np.ndarray:
        """Returns the class probabilities of `pairs`, (pair_count, class_count)."""
        return self.model.predict_probabilities(pairs)

    def compute_alignments(self, pair: pd.DataFrame) -> list[pd.DataFrame]:
        """Returns the attention weights of `pair`. Raises `QdupError` if the model has none."""
        if not self.model.aligner.has_attention:
            raise QdupError(
                f"{self.directory.path}: {self.settings['row']} has no attention to show "
                "here; use a "
                "run of attention, word-by-word, two-way, decomposable, enhanced, or relation with "
                "its AT-Box"
            )
        return self.model.compute_alignments(pair)
