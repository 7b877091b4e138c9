"""Downloads the tasks' corpora and GloVe into the cache, with resumption and checksums."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, cast

from qdup.console import ProgressBar, logger
from qdup.errors import QdupError
from qdup.io.archives import open_decompressed
from qdup.io.atomic import write_text
from qdup.io.cache import get_cache_directory
from qdup.io.cache_files import get_checksum_path, get_partial_download_path, list_partial_downloads
from qdup.io.hashing import hash_file

TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 16  # the maximum data lost when a connection drops


class DownloadSource(NamedTuple):
    """One URL of a dataset.

    Attributes:
        url: The file's URL.
        sha256: The file's expected checksum.
        corpus_name: Replaces the file name in tables and run directories.
        member_sha256: The checksum of a zip's only member, which also accepts a recompressed zip.
    """

    url: str
    sha256: str
    corpus_name: str | None = None
    member_sha256: str | None = None

    @property
    def path(self) -> Path:
        """The file's path in the cache."""
        return get_cache_directory() / "downloads" / self.url.rpartition("/")[2]


class ChecksumError(Exception):
    """A complete download has unexpected content."""


QUORA_SOURCES = (
    DownloadSource(  # 404,290 pairs
        "http://qim.fs.quoracdn.net/quora_duplicate_questions.tsv",
        "b3350dbb1d98db1f5abca85d736ba514bf4da253fae53939303d79fe921ec7c8",
    ),
    DownloadSource(  # 14 pairs fewer, and so a different split
        "https://dl.fbaipublicfiles.com/glue/data/QQP-clean.zip",
        "40e7c862c04eb26ee04b67fd900e76c45c6ba8e6d8fab4f8f1f8072a1a3fbae0",
        corpus_name="GLUE-QQP-404276",
    ),
)
SNLI_SOURCES = tuple(
    DownloadSource(url, "afb3d70a5af5d8de0d9d81e2637e0fb8c22d1235c2749d83125ca43dab0dbd3e")
    for url in (
        "https://nlp.stanford.edu/projects/snli/snli_1.0.zip",
        "https://archive.nyu.edu/bitstream/2451/41728/2/snli_1.0.zip",
    )
)
WIKIQA_SOURCES = (
    DownloadSource(
        "https://download.microsoft.com/download/E/5/F/E5FCFCEE-7005-4814-853D-DAA7C66507E0/"
        "WikiQACorpus.zip",
        "467c13f9e104552c0a9c16f41836ca8d89f9c0cc4b6e4355e104d5c3109ffa45",
    ),
)
GLOVE_SOURCES = tuple(
    DownloadSource(
        url,
        "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
        member_sha256="9641ef45628fd8c5c0bc555c8944f7bad7bce36ae7be3cafff0bb109fe60883e",
    )
    for url in (
        "https://nlp.stanford.edu/data/glove.840B.300d.zip",
        "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip",
    )
)


def fetch_dataset(sources: Sequence[DownloadSource], option: str) -> Path:
    """Finds the first of `sources` that is cached, or else downloads the first that is available.

    Args:
        sources: Alternative sources, in order of preference.
        option: The command-line option that takes a local file, for the error message.

    Returns:
        The path of the verified file.

    Raises:
        QdupError: If every source fails.
    """
    import filelock  # both are slow to import
    import requests

    failures = []
    for source in sorted(sources, key=lambda source: not source.path.exists()):
        try:
            if not _is_cached(source):
                with filelock.FileLock(source.path.with_name(".lock")):
                    if not _is_cached(source):  # the previous lock holder may have downloaded it
                        _download_file(source)
        except ChecksumError:
            reason = "checksum mismatch"
        except requests.exceptions.ChunkedEncodingError:
            reason = "the response was truncated"
        except requests.HTTPError as error:
            reason = f"HTTP {cast(requests.Response, error.response).status_code}"
        except OSError as error:  # the base class of the other `requests` errors too
            reason = error.strerror or type(error).__name__
        else:
            if source.sha256 != sources[0].sha256:
                logger.info(
                    f"Using {source.url}, whose content and split differ from {sources[0].url}."
                )
            return source.path
        failures.append(f"{source.url} ({reason})")
    can_resume = any(list_partial_downloads(source.path) for source in sources)
    raise QdupError(
        f"can't download {' or '.join(failures)}; "
        f"{'repeat the command to resume, or ' if can_resume else ''}download it "
        f"manually and pass it as --{option} FILE, or {option.upper()}=FILE to make"
    )


def _is_cached(source: DownloadSource) -> bool:
    with suppress(OSError):
        checksum = hash_file(source.path)
        return (
            checksum == source.sha256
            or get_checksum_path(source.path).read_bytes() == f"{source.sha256} {checksum}".encode()
        )
    return False


def _download_file(source: DownloadSource) -> None:
    """Downloads and verifies `source`, resuming for as long as each attempt adds bytes."""
    import requests

    partial_path = get_partial_download_path(source.path, source.url)
    is_resumed = partial_path.exists()
    while True:
        offset = _get_file_size(partial_path)
        try:
            _request_remaining_bytes(source.url, partial_path, offset)
            break
        except requests.RequestException:
            if _get_file_size(partial_path) <= offset:
                raise

    checksum = hash_file(partial_path)
    if checksum != source.sha256 and not _has_expected_member(source, partial_path):
        partial_path.unlink()
        if is_resumed:  # the bytes from an earlier process may be corrupt
            return _download_file(source)
        raise ChecksumError
    write_text(get_checksum_path(source.path), f"{source.sha256} {checksum}")
    partial_path.replace(source.path)
    for stale_path in list_partial_downloads(source.path):
        stale_path.unlink()
    return None


def _request_remaining_bytes(url: str, partial_path: Path, offset: int) -> None:
    """Appends the bytes from `offset` on, or rewrites the file if the server ignores `Range`."""
    import requests

    headers = {"Accept-Encoding": "identity"}  # offsets refer to the encoded bytes
    if offset:
        headers["Range"] = f"bytes={offset}-"
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if offset and response.status_code == HTTPStatus.RANGE_NOT_SATISFIABLE:
            return  # the partial file is complete
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            offset = 0
        content_length = response.headers.get("Content-Length", "")
        total_bytes = offset + int(content_length) if content_length.isdecimal() else None
        with (
            partial_path.open("ab" if offset else "wb") as file,
            ProgressBar(
                total=total_bytes, initial=offset, unit="B", unit_scale=True
            ) as progress_bar,
        ):
            for chunk in response.iter_content(CHUNK_BYTES):
                progress_bar.update(file.write(chunk))


def _has_expected_member(source: DownloadSource, path: Path) -> bool:
    if source.member_sha256:
        with suppress(QdupError), open_decompressed(path) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == source.member_sha256
    return False


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
