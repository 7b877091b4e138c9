"""Finds a corpus's train, dev and test files in a directory or a zip archive."""

import re
from pathlib import Path, PurePath
from typing import NamedTuple

from qdup.errors import QdupError
from qdup.io import archives

SPLIT_IDS = TRAIN_SPLIT, DEV_SPLIT, TEST_SPLIT = range(3)
DEV_NAMES = "dev", "val", "valid", "validation"
# Of two files for one split, the one whose name is earlier here is used.
SPLIT_ID_BY_NAME = {
    "train": TRAIN_SPLIT,
    **dict.fromkeys([*DEV_NAMES, "trial"], DEV_SPLIT),  # SICK's is "trial"
    "test_annotated": TEST_SPLIT,  # SICK's "test" has no labels
    "test": TEST_SPLIT,
    # MultiNLI's test sets have no labels, so its second dev set replaces them.
    **{f"{name}_matched": DEV_SPLIT for name in DEV_NAMES},
    **{f"{name}_mismatched": TEST_SPLIT for name in DEV_NAMES},
}
SPLIT_FILE_NAME = re.compile(
    rf"(?P<prefix>|.*[_. -])(?P<split>{'|'.join(SPLIT_ID_BY_NAME)})"
    r"\.(jsonl?|tsv|txt|csv|xlsx)(\.gz)?",
    re.IGNORECASE,
)


class SplitFile(NamedTuple):
    """The location of one split.

    Attributes:
        path: A file on disk.
        member: The split's name within that file, if it is a zip archive.
    """

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return str(self.path / (self.member or ""))


def find_split_files(path: Path) -> list[SplitFile]:
    """Locates a corpus's splits.

    Args:
        path: A file, a zip archive, or a directory, whose direct subdirectories are searched too.

    Returns:
        The train and dev files, then any test file. For a file without splits, only that file.

    Raises:
        QdupError: If a directory has no train and dev files, or `path` contains two corpora.
    """
    if not path.is_dir():
        members = sorted(archives.list_members(path)) if archives.is_zip(path) else []
        files = [SplitFile(path, member) for member in members]
        return _select_split_files(files, path) or [SplitFile(path)]
    for pattern in "[!.]*", "*/[!.]*":
        if files := _select_split_files([*map(SplitFile, sorted(path.glob(pattern)))], path):
            return files
    raise QdupError(
        f"{path}: is a directory without files named as train and dev, such as train.tsv or "
        "snli_1.0_dev.jsonl; rename them, or pass one file"
    )


def _select_split_files(files: list[SplitFile], source_path: Path) -> list[SplitFile]:
    """Groups `files` by name prefix. Of one split in two formats, as in SNLI, the first is used."""
    splits_by_corpus: dict[tuple[PurePath, str], dict[str, SplitFile]] = {}
    for file in files:
        file_path = PurePath(str(file))
        if match := SPLIT_FILE_NAME.fullmatch(file_path.name):
            splits = splits_by_corpus.setdefault((file_path.parent, match["prefix"]), {})
            splits.setdefault(match["split"].lower(), file)
    corpora = []
    for splits in splits_by_corpus.values():
        file_by_split_id = {
            split_id: splits[name]
            for name, split_id in reversed(SPLIT_ID_BY_NAME.items())
            if name in splits
        }
        if file_by_split_id.keys() >= {TRAIN_SPLIT, DEV_SPLIT}:
            corpora.append([file for _, file in sorted(file_by_split_id.items())])
    if len(corpora) > 1:
        raise QdupError(
            f"{source_path}: contains two corpora, {corpora[0][TRAIN_SPLIT]} and "
            f"{corpora[1][TRAIN_SPLIT]}; move the one to read to a separate directory"
        )
    return corpora[0] if corpora else []
