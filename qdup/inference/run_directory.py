"""The layout of a run directory, and its validation and locking."""

import dataclasses
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qdup.errors import QdupError
from qdup.inference.migrations import FORMAT, migrate_config
from qdup.io.atomic import write_json
from qdup.io.locks import lock_directory
from qdup.io.serialization import DESERIALIZATION_ERRORS, check_format_version
from qdup.models.config import Config

type Settings = dict[str, Any]  # the contents of settings.json
type Metrics = dict[str, Any]  # the contents of metrics.json

FILE_EXTENSIONS = re.compile(r"(\.(csv|tsv|txt|vec|gz|zip))+$", re.IGNORECASE)


class RunDirectory:
    """The directory of one run. Each attribute is a path; docs/architecture.md describes them.

    Args:
        path: The directory, which need not exist.
    """

    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        self.settings = path / "settings.json"
        self.vocabulary = path / "vocabulary.json"
        self.model = path / "model.keras"
        self.embeddings = path / "embeddings.npz"
        self.other_words = path / "other_words.npz"
        self.trained_pairs = path / "trained_pairs.npz"
        self.checkpoint = path / "checkpoint.npz"
        self.log = path / "log.txt"
        self.tensorboard = path / "tensorboard"
        self.predictions = path / "test_predictions.csv"
        self.metrics = path / "metrics.json"  # written last, so it marks the run as finished

    def find_metrics(self, settings: Settings) -> Metrics | None:
        """Checks that the directory is usable for a run, and reads its metrics.

        Args:
            settings: The settings of the requested run.

        Returns:
            The metrics, or None if the run has not started or not finished.

        Raises:
            QdupError: The directory contains a run with other settings, or unrelated files.
        """
        if self.settings.exists():
            with self.report_read_errors(self.settings):
                mismatch = _describe_mismatch(self.read_settings(), settings)
            if mismatch:
                raise QdupError(
                    f"{self.path}: contains a run with {mismatch}; "
                    "choose another directory (--out, or RUNS= to make) or delete this one"
                )
        elif self.path.exists() and not _is_empty_directory(self.path):
            raise QdupError(
                f"{self.path}: exists and is not a run; choose a new or empty directory"
            )
        if not self.metrics.exists():
            return None
        return self._read_json(self.metrics) | {"config": self.read_settings()["config"]}

    @contextmanager
    def lock_for_training(self, settings: Settings) -> Iterator[Metrics | None]:
        """Creates and locks the directory, and writes settings.json if it is missing.

        Args:
            settings: The settings of the requested run.

        Yields:
            The metrics if another process finished the run before the lock was acquired, or None.

        Raises:
            QdupError: Another process has the lock, or `find_metrics` rejects the directory.
        """
        with lock_directory(self.path):
            metrics = self.find_metrics(settings)
            if not self.settings.exists():
                write_json(self.settings, settings)
            yield metrics

    def read_settings(self) -> Settings:
        """Reads settings.json.

        Returns:
            Its contents, with `config` migrated to the current format.

        Raises:
            QdupError: The file is missing, corrupt, or in a newer format.
        """
        if not self.settings.is_file():
            nested_settings = min(self.path.glob("*/settings.json"), default=None)
            cause = "is not a run" if self.path.exists() else "no such directory"
            example = f", such as {nested_settings.parent}" if nested_settings else ""
            raise QdupError(
                f"{self.path}: {cause}; pass a directory that `qdup train` created{example}"
            )
        settings = self._read_json(self.settings)
        if not isinstance(settings.get("format"), int) or "row" not in settings:
            raise QdupError(f"{self.settings}: is not qdup's; choose another directory")
        check_format_version(settings["format"], FORMAT, self.path)
        with self.report_read_errors(self.settings):
            return settings | {"config": migrate_config(settings["config"])}

    @contextmanager
    def report_read_errors(
        self, path: Path, advice: str = "restore it or train again"
    ) -> Iterator[Path]:
        """Converts deserialization errors within the context to a one-line `QdupError`.

        Args:
            path: The file that is being read.
            advice: The remedy that ends the message.

        Yields:
            `path`.
        """
        try:
            yield path
        except (*DESERIALIZATION_ERRORS, TypeError) as error:
            raise QdupError(f"{path}: is missing or corrupt; {advice}") from error

    def _read_json(self, path: Path) -> dict[str, Any]:
        with self.report_read_errors(path):
            return dict(json.loads(path.read_bytes()))


def get_default_directory(
    runs_directory: Path, settings: Settings, overrides: dict[str, Any]
) -> Path:
    """Derives the path of a run from its settings.

    Args:
        runs_directory: The parent of all runs.
        settings: The contents of settings.json.
        overrides: The `Config` fields that differ from the row's defaults.

    Returns:
        `runs_directory/DATA+VECTORS+OVERRIDES/ROW`, so the rows of one table share a parent.
    """
    name_parts = [settings["data"]["name"]]
    if settings["vectors"]["kind"] not in ("random", "codes"):
        name_parts.append(settings["vectors"]["name"].removeprefix("hf:").rpartition("/")[2])
    name_parts = [FILE_EXTENSIONS.sub("", part) for part in name_parts]
    name_parts += [f"{name}={value}" for name, value in sorted(overrides.items())]
    if parent := settings.get("init_from"):
        name_parts.append(f"init_from={Path(parent['name']).name}-{parent['fingerprint'][:6]}")
    return runs_directory / "+".join(name_parts) / str(settings["row"])


def _is_empty_directory(path: Path) -> bool:
    """Returns whether `path` is a directory that contains at most hidden files."""
    return path.is_dir() and all(child.name.startswith(".") for child in path.iterdir())


def _describe_mismatch(stored: Settings, requested: Settings) -> str | None:
    """Returns how `stored` differs from `requested`, or None. Files compare by fingerprint."""
    if stored["row"] != requested["row"]:
        return f"another row ({stored['row']})"
    for key in "data", "vectors":
        if stored[key]["fingerprint"] != requested[key]["fingerprint"]:
            subject = "another encoder" if stored[key].get("kind") == "encoder" else f"other {key}"
            return f"{subject} ({stored[key]['name']} at training time)"
    for key, subject in ("builder", "another version of"), ("init_from", "initial weights from"):
        stored_entry, requested_entry = stored.get(key, {}), requested.get(key, {})
        if stored_entry.get("fingerprint") != requested_entry.get("fingerprint"):
            return f"{subject} {stored_entry['name']}" if stored_entry else f"no {key}"
    # A setting that was added after the run was stored takes its default value.
    stored_config = dataclasses.asdict(Config()) | stored["config"]
    mismatches = [
        f"{name}={value}, not {requested['config'][name]}"
        for name, value in stored_config.items()
        if requested["config"][name] != value
    ]
    return ", and ".join(mismatches) or None
