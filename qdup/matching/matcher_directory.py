"""A matcher's storage format: its settings as JSON, and its head as two ONNX graphs."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

from qdup.errors import QdupError
from qdup.io.atomic import write_bytes, write_json
from qdup.io.locks import lock_directory
from qdup.io.serialization import DESERIALIZATION_ERRORS, check_format_version
from qdup.matching.custom_encoder import CustomEncoderSpec
from qdup.matching.encoder import EncoderSpec

# Format 2 adds `custom_encoder` and `anisotropy_offset`. A matcher with neither has format 1.
FORMAT_VERSION = 2
BUNDLED_MATCHERS_DIRECTORY = Path(__file__).with_name("heads")
SETTINGS_FILE_NAME = "matcher.json"
GRAPH_FILE_NAMES = "reader.onnx", "judge.onnx"  # the projection and the scorer


class CorruptMatcherError(QdupError):
    """A file in a matcher's directory is missing or can't be parsed."""

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Returns the error for the matcher in `directory`."""
        return cls(
            f"{directory}: has a missing or corrupt file; restore it or run `qdup adapt` again"
        )


class MatcherSettings(NamedTuple):
    """The contents of `matcher.json`.

    Attributes:
        encoder: The encoder that the head was trained on.
        cosine_slope: The slope in prior logit = cosine_slope · (cosine - cosine_midpoint).
        cosine_midpoint: The cosine whose prior logit is 0.
        threshold: The lowest score of a duplicate.
        correction: Weights on the scorer's features, then a bias. Empty unless adapted.
        trained_on: The training data's name and pair counts.
        custom_encoder: Replaces `encoder` for the sentence vectors.
        anisotropy_offset: How far the mean cosine of unrelated texts exceeds the default encoder's.
    """

    encoder: EncoderSpec
    cosine_slope: float
    cosine_midpoint: float
    threshold: float
    correction: list[float]
    trained_on: dict[str, Any]
    custom_encoder: CustomEncoderSpec | None = None
    anisotropy_offset: float = 0.0


class MatcherFiles(NamedTuple):
    """A matcher's settings, and its serialized projection and scorer graphs."""

    settings: MatcherSettings
    projection_graph: bytes
    scorer_graph: bytes

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Reads a matcher.

        Args:
            directory: A directory written by `write`.

        Returns:
            The contents of its files.

        Raises:
            QdupError: If a file is missing, corrupt or of a newer format.
        """
        try:
            document = json.loads((directory / SETTINGS_FILE_NAME).read_bytes())
            check_format_version(document["format"], FORMAT_VERSION, directory)
            settings = MatcherSettings(
                encoder=EncoderSpec(**document["encoder"]),
                cosine_slope=float(document["slope"]),
                cosine_midpoint=float(document["even"]),
                threshold=float(document["threshold"]),
                correction=[*map(float, document["correction"])],
                trained_on=dict(document["trained_on"]),
                anisotropy_offset=float(document.get("anisotropy_offset", 0)),
            )
            if custom_encoder := document.get("custom_encoder"):
                settings = settings._replace(custom_encoder=CustomEncoderSpec(**custom_encoder))
            return cls(settings, *((directory / name).read_bytes() for name in GRAPH_FILE_NAMES))
        except (*DESERIALIZATION_ERRORS, TypeError) as error:
            raise CorruptMatcherError.from_directory(directory) from error

    def write(self, directory: Path) -> None:
        """Writes the files to `directory`. The settings are last: they mark it as complete."""
        directory.mkdir(parents=True, exist_ok=True)
        for name, graph in zip(
            GRAPH_FILE_NAMES, (self.projection_graph, self.scorer_graph), strict=True
        ):
            write_bytes(directory / name, graph)
        document = {
            "format": 1,
            "encoder": self.settings.encoder._asdict(),
            "slope": self.settings.cosine_slope,
            "even": self.settings.cosine_midpoint,
            "threshold": self.settings.threshold,
            "correction": self.settings.correction,
            "trained_on": self.settings.trained_on,
        }
        if custom_encoder := self.settings.custom_encoder:
            document |= {"format": FORMAT_VERSION, "custom_encoder": custom_encoder._asdict()}
        if offset := self.settings.anisotropy_offset:
            document |= {"format": FORMAT_VERSION, "anisotropy_offset": offset}
        write_json(directory / SETTINGS_FILE_NAME, document)

    def write_exclusively(self, directory: Path) -> None:
        """Writes the files under a lock.

        Args:
            directory: The output directory.

        Raises:
            QdupError: If `directory` is locked by another process, or is not empty.
        """
        with lock_directory(directory):
            validate_output_directory(directory)
            self.write(directory)


def is_matcher_directory(directory: Path) -> bool:
    """Returns whether `directory` contains a matcher's settings file."""
    return (directory / SETTINGS_FILE_NAME).is_file()


def validate_output_directory(directory: Path) -> None:
    """Checks that a new matcher can be written without overwriting anything.

    Args:
        directory: The output directory. It may contain hidden files, and the graphs of an
            interrupted `MatcherFiles.write`.

    Raises:
        QdupError: If `directory` is a file, or contains other files.
    """
    other_paths = (path for path in directory.glob("[!.]*") if path.name not in GRAPH_FILE_NAMES)
    if directory.exists() and (not directory.is_dir() or any(other_paths)):
        has_matcher = is_matcher_directory(directory)
        reason = "already holds a matcher" if has_matcher else "exists and is not empty"
        raise QdupError(f"{directory}: {reason}; choose a new directory, or delete this one")
