"""Finds a Hugging Face model's files, and verifies those of the models that qdup pins."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from qdup.errors import QdupError
from qdup.io.hashing import hash_file

ENCODER_FILES = "model.safetensors", "config.json", "tokenizer.json"
FAST_ENCODER_NAME = "minishlab/potion-base-8M"


class ModelPin(NamedTuple):
    """The expected version of a model.

    Attributes:
        revision: A commit hash on the hub.
        checksums: The SHA-256 of each of `ENCODER_FILES`.
    """

    revision: str
    checksums: tuple[str, str, str]


# The defaults, and the model used for the documented results. Others load from `main`.
PINNED_MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": ModelPin(
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        (
            "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
            "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
            "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        ),
    ),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": ModelPin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        (
            "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
            "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
            "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
        ),
    ),
    FAST_ENCODER_NAME: ModelPin(
        "bf8b056651a2c21b8d2565580b8569da283cab23",
        (
            "f65d0f325faadc1e121c319e2faa41170d3fa07d8c89abd48ca5358d9a223de2",
            "2a6ac0e9aaa356a68a5688070db78fc3a464fefe85d2f06a1905ce3718687553",
            "e67e803f624fb4d67dea1c730d06e1067e1b14d830e2c2202569e3ef0f70bb50",
        ),
    ),
    "cross-encoder/ms-marco-MiniLM-L6-v2": ModelPin(
        "233902d25c440f23af6f7d6e94d2946bac0bee0a",
        (
            "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
            "380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc",
            "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
        ),
    ),
    "google-bert/bert-base-uncased": ModelPin(
        "86b5e0934494bd15c9632b12f734a8a67f723594",
        (
            "68d45e234eb4a928074dfd868cead0219ab85354cc53d20e772753c6bb9169d3",
            "7160e1553ad2ca51d8c1cb066be533db31826e12d173824c1bb0cb1a4f187d20",
            "ce64fce797c24f68df90b40a3f74f579b336a493db14bd583fd520ea0d8c9a98",
        ),
    ),
}


def fetch_model_files(model: str, file_names: Sequence[str], option: str) -> list[Path]:
    """Finds a model's files in a directory, in the hub's cache or on the hub.

    Args:
        model: A directory, or a model id. A pinned model resolves to its pinned revision.
        file_names: The file names.
        option: The prefix with which a user passes a directory, for error messages.

    Returns:
        The local path of each of `file_names`.

    Raises:
        QdupError: If the directory lacks a file, or the download fails.
    """
    if Path(model).is_file():
        raise QdupError(f"{option}{model}: is a file; name the model's directory")
    if not model or (model.startswith((".", "/")) and not Path(model).is_dir()):
        raise QdupError(f"{option}{model}: no such directory; name a model or its directory")
    if Path(model).is_dir():
        if missing_names := [name for name in file_names if not (Path(model) / name).is_file()]:
            raise QdupError(
                f"{model}: has no {missing_names[0]}; the directory needs {', '.join(file_names)}"
            )
        return [Path(model) / name for name in file_names]

    from huggingface_hub import hf_hub_download  # slow to import

    revision = pin.revision if (pin := PINNED_MODELS.get(model)) else None
    with suppress(OSError, ValueError):
        return [
            Path(hf_hub_download(model, name, revision=revision, local_files_only=True))
            for name in file_names
        ]
    paths = []
    for name in file_names:
        try:
            paths.append(Path(hf_hub_download(model, name, revision=revision)))
        except Exception as error:  # the hub client and its HTTP library share no base class
            cause, advice = _describe_hub_error(error, name, revision)
            raise QdupError(
                f"can't download {model} from huggingface.co ({cause}); {advice}, "
                f"or put its {', '.join(file_names)} in a directory and pass {option}DIRECTORY"
            ) from error
    return paths


def verify_model_files(model: str, paths: Sequence[Path]) -> list[str]:
    """Hashes a model's files and, if the model is pinned, compares them with its checksums.

    Args:
        model: A model id, or a directory, which has no pin.
        paths: Files named as in `ENCODER_FILES`.

    Returns:
        The SHA-256 of each of `paths`.

    Raises:
        QdupError: If a checksum differs from the pinned one.
    """
    checksums = [hash_file(path) for path in paths]
    if not Path(model).is_dir() and (pin := PINNED_MODELS.get(model)):
        expected_checksums = dict(zip(ENCODER_FILES, pin.checksums, strict=True))
        for path, checksum in zip(paths, checksums, strict=True):
            if checksum != expected_checksums[path.name]:
                raise QdupError(
                    f"{path}: is corrupt, or is not from {model} at revision {pin.revision}; "
                    f"delete {path.resolve()} and download that revision again"
                )
    return checksums


def _describe_hub_error(error: Exception, file_name: str, revision: str | None) -> tuple[str, str]:
    """Returns the cause of a failed download, and the remedy."""
    from huggingface_hub import errors

    # The client reports most HTTP errors as a cache miss, with the real error as its cause.
    is_wrapped = isinstance(error, errors.LocalEntryNotFoundError)
    match cause := (is_wrapped and error.__cause__) or error:
        case errors.GatedRepoError():
            return "the model is gated", "request access on its page and set HF_TOKEN"
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return "no such model", "check the name, set HF_TOKEN if the model is private"
        case errors.RevisionNotFoundError():
            return f"it has no revision {revision or 'main'}", "check HF_ENDPOINT"
        case errors.RemoteEntryNotFoundError():
            return f"it has no {file_name}", "name a model that has one"
        case errors.HfHubHTTPError() if cause.response.status_code == 429:
            return "rate limit exceeded", "retry in a few minutes, set HF_TOKEN for a higher limit"
        case errors.HfHubHTTPError():
            return f"HTTP {cause.response.status_code}", "check HF_TOKEN, retry later"
        case errors.OfflineModeIsEnabled():
            return "offline mode is enabled", "unset HF_HUB_OFFLINE"
        case OSError(errno=int(), strerror=str(reason)):
            return reason, "check the network and the hub's cache directory"
        case _:
            return type(cause).__name__, "check the network"
