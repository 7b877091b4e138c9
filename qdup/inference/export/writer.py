"""Writes the directory of an exported run."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

from qdup.data import text_encoding
from qdup.data.vectors import VECTOR_CLASSES, is_uncased
from qdup.errors import QdupError
from qdup.inference.run import Run
from qdup.io.atomic import TEMPORARY_FILE_PREFIX, write_json, write_text
from qdup.io.serialization import read_arrays

SOURCE_PATHS = Path(__file__).with_name("predict.py"), Path(text_encoding.__file__)
REQUIRED_PACKAGES = "nltk", "numpy", "scipy", "tensorflow", "tokenizers"


def write_export(run: Run, output_directory: Path) -> None:
    """Writes every file of an export, or none.

    Args:
        run: The run.
        output_directory: A new or empty directory.

    Raises:
        QdupError: `output_directory` has other files or can't be written, or `run` is corrupt.
    """
    if output_directory.exists() and (
        not output_directory.is_dir() or any(output_directory.glob("[!.]*"))
    ):
        raise QdupError(f"{output_directory}: is not an empty directory; choose a new or empty one")
    saved_model = run.model
    import keras

    if keras.backend.backend() != "tensorflow":
        raise QdupError("export needs TensorFlow; unset QDUP_BACKEND")
    from qdup.inference.export.serving_graph import write_serving_graph

    config, vector_kind = run.settings["config"], run.settings["vectors"]["kind"]
    vectors = VECTOR_CLASSES[vector_kind](read_arrays(run.directory.other_words))
    settings = {
        "row": run.settings["row"],
        "labels": run.labels.names,
        "vectors": vector_kind,
        "max_tokens": config["max_tokens"],
        "fold_case": config["fold_case"] and is_uncased(vectors),
    }
    requirements = "".join(f"{name}=={metadata.version(name)}\n" for name in REQUIRED_PACKAGES)
    with _stage_files(output_directory) as directory:
        write_serving_graph(saved_model.predict.model, saved_model.embeddings, directory)
        for path in *SOURCE_PATHS, run.directory.vocabulary, run.directory.other_words:
            shutil.copyfile(path, directory / path.name)
        write_json(directory / "export.json", settings)
        write_text(directory / "requirements.txt", requirements)


@contextmanager
def _stage_files(directory: Path) -> Iterator[Path]:
    """Yields a temporary directory, whose files move to `directory` if the block succeeds."""
    is_new = not directory.exists()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=TEMPORARY_FILE_PREFIX, dir=directory) as name:
            yield Path(name)
            for path in list(Path(name).iterdir()):
                path.rename(directory / path.name)
    except OSError as error:
        raise QdupError(
            f"{directory}: can't be written ({error.strerror}); free disk space, or choose "
            "another directory"
        ) from error
    finally:
        if is_new:
            with suppress(OSError):  # fails unless the block failed, which leaves it empty
                directory.rmdir()
