"""Code literals and numbers, whose exact form matters although the encoder is insensitive to it."""

import re

CASE_SENSITIVE_TOKEN = re.compile(
    r"(?=[-+\u2013ctx\\%`'\"KMGTm])"  # the possible first characters, for speed
    r"((?<![^\s\"'(\[/])[-+\u2013][A-Za-z]{1,3}\d?(?![\w'-])"  # command-line option: -r, -O2, +x
    r"|(?<=\btar )[ctx][A-Za-z]{1,4}\b"  # tar's options need no hyphen
    r"|[\\%][A-Za-z](?!\w)"  # escape or format specifier: \w, %M
    r"|(?<!`)`[^`\n]{1,80}`(?![`\w])"  # inline code
    r"|(?<!\w)(?:'[A-Za-z]'|\"[A-Za-z]\")(?!\w)"  # character literal
    r"|(?<![A-Za-z])(?:[KMGT][bB](?:ps|/s)|[mM](?:Wh?|Pa|J))\b)"  # unit: MB/s, mW
)
WORD = re.compile(r"\w+")
OPERATOR = re.compile(r"!=+|[=<>&|+^~]+|(?<!\S)(?:\*+|/+)(?!\S)")
WORD_OR_OPERATOR = re.compile(f"{WORD.pattern}|{OPERATOR.pattern}")

# A long number, or the name of a host or a file.
IDENTIFIER = re.compile(r"\d{5,}|(?<![\w-])(?!www\.)[a-z][\w-]{2,60}(?=\.[a-z]{2,5}\b(?!\.\w))")
NUMBER = re.compile(r"(?<![\w#-])#?(?=[a-z-]{0,8}\d[\w-]{0,40}?\d)[\w-]+|\d+", re.IGNORECASE)
NUMBER_MASK = "0"
ADJACENT_MASKS = re.compile(rf"\b{NUMBER_MASK}(?:[.,:/ -]{NUMBER_MASK})+\b")


def lowercase_prose(text: str) -> str:
    """Returns `text` in lower case, except for its case-sensitive tokens."""
    parts = CASE_SENSITIVE_TOKEN.split(text)  # the tokens are at the odd indices
    return "".join(part if index % 2 else part.lower() for index, part in enumerate(parts))


def replace_numbers(text: str) -> str:
    """Returns `text` with `NUMBER_MASK` for each number, date, and id with two or more digits."""
    return ADJACENT_MASKS.sub(NUMBER_MASK, NUMBER.sub(NUMBER_MASK, text))


def has_shared_name(text_a: str, text_b: str) -> bool:
    """Returns whether the first lines of `text_a` and `text_b` name the same host or file."""
    names = {*IDENTIFIER.findall(text_a.partition("\n")[0])}
    shared_names = names and names.intersection(IDENTIFIER.findall(text_b.partition("\n")[0]))
    return not all(map(str.isdigit, shared_names))


def has_literal_conflict(text_a: str, text_b: str) -> bool:
    """Checks for a difference in code literals, to which the uncased encoder is insensitive.

    Args:
        text_a: A result of `preprocess_text`.
        text_b: Another result of `preprocess_text`.

    Returns:
        Whether the texts have two casings of a case-sensitive token, or have the same words and
        different operators, or are single lines with different identifiers.
    """
    return (
        _has_case_conflict(text_a, text_b)
        or _has_operator_conflict(text_a, text_b)
        or _has_identifier_conflict(text_a, text_b)
    )


def _has_identifier_conflict(text_a: str, text_b: str) -> bool:
    """The tokenizer splits an identifier into pieces, most of which a different one shares."""
    if "\n" in text_a or "\n" in text_b or not (identifiers_a := IDENTIFIER.findall(text_a)):
        return False  # a body has incidental identifiers
    identifiers_b = IDENTIFIER.findall(text_b)
    return bool(identifiers_b) and {*identifiers_a}.isdisjoint(identifiers_b)


def _has_operator_conflict(text_a: str, text_b: str) -> bool:
    if not (OPERATOR.search(text_a) and OPERATOR.search(text_b)):
        return False
    words_a, words_b = map(WORD.findall, (text_a, text_b))
    tokens_a, tokens_b = map(WORD_OR_OPERATOR.findall, (text_a, text_b))
    return words_a == words_b and tokens_a != tokens_b


def _has_case_conflict(text_a: str, text_b: str) -> bool:
    if text_a.islower() and text_b.islower():
        return False
    tokens_a, tokens_b = map(CASE_SENSITIVE_TOKEN.findall, (text_a, text_b))
    if text_a.lower() == text_b.lower() and len(tokens_a) == len(tokens_b):
        return tokens_a != tokens_b  # also detects a changed order
    only_a, only_b = {*tokens_a} - {*tokens_b}, {*tokens_b} - {*tokens_a}
    return not {*map(str.lower, only_a)}.isdisjoint(map(str.lower, only_b))
