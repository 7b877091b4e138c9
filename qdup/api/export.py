"""`qdup.export`: writes a run as a model that works without qdup."""

import os
from pathlib import Path

from qdup.api.loading import ModelSource, load_run
from qdup.console import logger
from qdup.inference.export.writer import write_export


def export(run: ModelSource, out: str | os.PathLike[str]) -> Path:
    """Exports a run as a TensorFlow SavedModel, with a tokenizer and a class that takes text.

    Args:
        run: A run directory, or a loaded run.
        out: A new or empty directory.

    Returns:
        `out`. The `Model` of its predict.py gives the probabilities that `qdup.score` gives.

    Raises:
        QdupError: `run` is not a finished run, or `out` has other files or can't be written.
    """
    output_directory = Path(out).expanduser()
    write_export(load_run(run), output_directory)
    logger.info(f"Exported. To try it: python {output_directory / 'predict.py'} TEXT TEXT")
    return output_directory
