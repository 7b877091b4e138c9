"""Lists the words that occur in lower case in the model-written topics, for signature detection."""

import re
from pathlib import Path

from qdup.io.atomic import write_text
from qdup.matching.preprocessing.salutations import COMMON_WORDS_PATH


def main() -> None:
    """Replaces `COMMON_WORDS_PATH`.

    Lines without a capital letter are skipped, since they write proper nouns in lower case too.
    """
    files = Path(__file__).with_name("written").glob("*.txt")
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    text = "\n".join(line for line in lines if not line.islower())
    words = sorted(set(re.findall(r"\b[a-z]{3,}\b", text)))
    write_text(COMMON_WORDS_PATH, "\n".join(words) + "\n")


if __name__ == "__main__":
    main()
