"""Maps a cell to the text that the matcher compares. Equal results score 1, and empty ones 0.

The result depends on the cell alone. `qdup.matching.templates` strips what a collection shares.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from qdup.data.normalization import normalize_text
from qdup.matching.preprocessing.forms import strip_form_fields
from qdup.matching.preprocessing.literals import lowercase_prose, replace_numbers
from qdup.matching.preprocessing.logs import strip_log_noise, strip_terminal_codes
from qdup.matching.preprocessing.mail import strip_quoted_replies, strip_subject_prefixes
from qdup.matching.preprocessing.markup import (
    convert_html,
    convert_images,
    convert_markdown,
    unwrap_lines,
)
from qdup.matching.preprocessing.notices import strip_notices
from qdup.matching.preprocessing.placeholders import is_placeholder
from qdup.matching.preprocessing.salutations import strip_salutations
from qdup.parallel import map_chunks

# Increase it when a change alters results, so that stored collections are encoded again.
PREPROCESSING_VERSION = 4
# In order. The steps before `normalize_text` use blank lines and indentation.
STEPS = (
    strip_terminal_codes,
    convert_images,
    convert_html,
    strip_quoted_replies,
    strip_log_noise,
    unwrap_lines,
    convert_markdown,
    normalize_text,
    strip_notices,
    strip_form_fields,
    strip_subject_prefixes,
    strip_salutations,
)


def preprocess_text(text: str, *, mask_numbers: bool = False) -> str:
    """Reduces a cell to what its author asks, lowercased except for case-sensitive tokens.

    Args:
        text: The raw cell. Joined columns are separated by line breaks.
        mask_numbers: Whether to replace all numbers and ids with one token.

    Returns:
        The text to compare, or "" if it has only markup, boilerplate and placeholders.
    """
    text = lowercase_prose(extract_message(text))
    return replace_numbers(text) if mask_numbers else text


def preprocess_texts(texts: Sequence[str], *, mask_numbers: bool = False) -> Iterator[str]:
    """Returns `preprocess_text` of each of `texts` with `mask_numbers`, computed on every core."""
    return map_chunks(partial(map, partial(preprocess_text, mask_numbers=mask_numbers)), texts)


def extract_message(text: str) -> str:
    """Returns the raw cell `text` after `STEPS`, without placeholders, in its original case."""
    text = "\n".join(text.splitlines())
    for step in STEPS:
        text = step(text)
    return "\n".join(line for line in text.splitlines() if not is_placeholder(line))
