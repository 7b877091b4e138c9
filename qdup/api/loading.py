"""`qdup.load`: resolves a name or a directory to a matcher or a finished run."""

import functools
import os
from pathlib import Path

from qdup.errors import QdupError
from qdup.inference.pair_model import PairModel
from qdup.inference.run import Run
from qdup.inference.run_directory import RunDirectory
from qdup.io.cache import get_cache_directory
from qdup.matching.calibration import create_custom_matcher
from qdup.matching.custom_encoder import is_encoder_source
from qdup.matching.matcher import Matcher
from qdup.matching.matcher_directory import BUNDLED_MATCHERS_DIRECTORY, is_matcher_directory
from qdup.models.user_code import BuilderSource, import_custom_layers

DEFAULT_MATCHER_NAME = "english"
BUNDLED_MATCHER_NAMES = DEFAULT_MATCHER_NAME, "fast", "multilingual"

type ModelSource = str | os.PathLike[str] | PairModel | None


def load(
    run: ModelSource = None,
    *,
    encoder: str | os.PathLike[str] | None = None,
    builder: BuilderSource | None = None,
) -> PairModel:
    """Loads a matcher or a run. Pass the result as `model` to reuse it across calls.

    Args:
        run: `"english"` (the default), `"fast"`, `"multilingual"`, `"hf:MODEL"`, a directory with
            a sentence encoder's files, or one that `adapt` or `train` created, which takes
            precedence over a bundled matcher of its name. A loaded model is returned unchanged.
        encoder: A directory with the files of the matcher's encoder, for offline use.
        builder: For a run with custom layers: its builder function, or the file or module that
            defines them. It is imported; nothing that the run names ever is.

    Returns:
        The matcher or the run.

    Raises:
        QdupError: `run` is not a bundled matcher, a matcher directory or a finished run.
    """
    if builder is not None:
        import_custom_layers(builder)
    if isinstance(run, PairModel):
        return run
    directory = Path(DEFAULT_MATCHER_NAME if run is None else run).expanduser()
    is_model_directory = run is not None and (
        is_matcher_directory(directory) or RunDirectory(directory).settings.is_file()
    )
    if not is_model_directory and (name := str(directory).lower()) in BUNDLED_MATCHER_NAMES:
        encoder_directory = None if encoder is None else Path(encoder)
        return _load_bundled_matcher(name, encoder_directory, get_cache_directory())
    if is_matcher_directory(directory):
        return Matcher(directory, encoder)
    if run is not None and not is_model_directory and is_encoder_source(run):
        return create_custom_matcher(run, encoder)
    if not directory.exists():
        raise QdupError(
            f"{run}: no such directory; pass {', '.join(BUNDLED_MATCHER_NAMES)}, "
            "hf:MODEL, an encoder's directory, or one that `qdup adapt` or `qdup train` created"
        )
    return Run(directory)


@functools.lru_cache(1)
def _load_bundled_matcher(
    name: str, encoder_directory: Path | None, _cache_directory: Path
) -> Matcher:
    """Memoized, since loading dominates the time per pair. `_cache_directory` only keys that."""
    return Matcher(BUNDLED_MATCHERS_DIRECTORY / name, encoder_directory)


def load_run(source: ModelSource) -> Run:
    """Loads a finished run.

    Args:
        source: A run directory, or a loaded run.

    Returns:
        The run.

    Raises:
        QdupError: `source` is a matcher, or can't be loaded.
    """
    if not isinstance(model := load(source), Run):
        raise QdupError(f"{model.name} is not a run; pass a directory that `qdup train` created")
    return model


def load_matcher(source: ModelSource) -> Matcher:
    """Loads a matcher.

    Args:
        source: A bundled matcher's name, a matcher directory, or a loaded matcher. None is the
            default matcher.

    Returns:
        The matcher.

    Raises:
        QdupError: `source` is a run, or can't be loaded.
    """
    if not isinstance(model := load(source), Matcher):
        raise QdupError(
            f"{model.name} is a run, not a matcher; pass {', '.join(BUNDLED_MATCHER_NAMES)}, "
            "or a directory that `qdup adapt` created"
        )
    return model
