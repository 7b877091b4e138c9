"""Strips a ticket's English greeting, closing and signature, so its author doesn't affect scores.

Text is stripped only if both its position and its form identify it. Ambiguous text is kept.
"""

import functools
import re
from pathlib import Path

from qdup.matching.preprocessing.filler import is_filler
from qdup.matching.preprocessing.given_names import GIVEN_NAMES
from qdup.matching.preprocessing.logs import DIAGNOSTIC_WORD

GREETING_WORD = r"(?i:(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening)))"
ADDRESSEE = (
    r"(?i:there|all|everyone|guys|folks|team|support|sir|madam|or|and|customer|service|help|desk)"
)
GREETING = re.compile(
    rf"(?<!:\n)^{GREETING_WORD}"  # a line that ends in a colon introduces content
    rf"(?:(?: {ADDRESSEE}){{0,3}}(?:[,.!:]+\s|\n)|(?P<name>(?: [\w.]+){{1,4}}),(?P<end>\s))"
    r"(?!(?i:world)\b)",
    re.MULTILINE,
)
CLOSING = re.compile(
    r"(?<=\s)(?:(?<=[.!?] )|(?<=[^:]\n)|(?<=\w )(?=(?-i:Thanks|Cheers|Regards), ))"
    r"(?:(?:many )?thanks|thank you|thx|cheers|(?:all the best|best|br|rgds)(?=,)|warmly|take care"
    r"|(?P<formal>(?:thanks (?:and|&) |with )?(?:best |kind(?:est)? |warm(?:est)? )?regards"
    r"|best wishes|(?:yours )?(?:sincerely|faithfully)|sincerely yours|yours truly|respectfully"
    r"|mit freundlichen grüßen|(?:viele|beste) grüße|cordialement|saludos|atentamente))"
    r"(?: in advance| again| a lot| (?:so|very) much)?(?: for (?:your|the|any) (?:help|time))?"
    r"(?:(?P<comma>,)|[.!]*)(?: (?P<name>\S+(?: \S+){0,11}))?$",
    re.MULTILINE | re.IGNORECASE,
)
DEVICE_FOOTER = re.compile(
    r"(?:\A|(?<=[.!?] )|(?<=[^:]\n))(?:-+ )?"
    r"(?:sent (?:from|via|with) (?:my )?(?:i?phone|ipad|android|outlook"
    r"|blackberry|galaxy|samsung|huawei|pixel|mobile|smartphone|tablet|(?:yahoo |proton ?)?mail)"
    r"(?: for \w+| \w+){0,3}|sent (?:from|via|with) \w+ mail"
    r"|get outlook for \w+)[.!]*(?:\n|\Z)",
    re.IGNORECASE,
)
CONTACT_DETAIL = re.compile(
    r"(?:(?:tel|phone|mob(?:ile)?|cell|office|direct|fax|e-?mail|web(?:site)?|[tmefwpod])[.:]* ?)?"
    r"(?:[\w.+-]+@[\w.-]+|(?:www\.|https?://)\S+|[\w.-]+\.(?:com|org|net|io|example)"
    r"|\+\d[\d ().-]{7,18}|(?:\(?\d{3,5}\)?[ .-]){1,2}\d{3,6}|(?<=[: ])\d{7,12}"
    r"|ext\.? ?\d+)(?: (?:ext\.?|x) ?\d+)?",
    re.IGNORECASE,
)
POSTAL_ADDRESS = re.compile(
    r"(?:\d[\w-]* (?:[A-Z][\w.]* ){1,3}(?:St(?:reet)?|R(?:oa)?d|Ave(?:nue)?|Blvd|Boulevard|Lane|Way"
    r"|Dr(?:ive)?|Place|Square|Park)\.?|(?:Suite|Floor|Unit|Room|PO Box) \w+"
    r"|(?:[A-Z][a-z]+ ){0,2}(?:[A-Z]{2} \d{5}|[A-Z]{1,2}\d\w? \d[A-Z]{2})|\d{4,5} [A-Z]\w+"
    r"|\w+(?:stra(?:ß|ss)e|weg|platz) \d+\w?)"
)
PRONOUNS = re.compile(r" ?\(?\b(?:she|he|they)/\w+(?:/\w+)?\)?", re.IGNORECASE)
POSTSCRIPT = re.compile(r"(?:p\.? ?s|edit|update)\b", re.IGNORECASE)
SIGNATURE_DELIMITER = re.compile(r"\n(?:-- ?|__+|\u2014)\n")
NAME_WORD = re.compile(r"[^\W\d_]+(?:['.-][^\W\d_]+)*[.!]?")
ROLE_WORD = re.compile(
    rf"{ADDRESSEE}|IT|HR|C[EFIOT]O|Account(?:s|ing)|Admin|Billing|Department|Facilities|Finance"
    r"|Legal|Management|Marketing|Operations|Payroll|Reception|Sales"
)
NAME_MODIFIER = re.compile(r"of|for|and|at|the|de|van|von|der|[A-Z]{2,4}|GmbH|Ma?c[A-Z][a-z]+")
FIELD_SEPARATOR = re.compile(r" ?[|,&·•] ?| [-/] ")
COMMON_WORDS_PATH = Path(__file__).with_name("common_words.txt")
MAX_NAME_WORDS = 6
MAX_SIGNATURE_LINES = 10
MAX_SIGNATURE_LINE_LENGTH = 120


def strip_salutations(text: str, *, has_quotation: bool = False) -> str:
    """Removes the greeting, the closing and the signature.

    Args:
        text: Text with normalized whitespace and its original letter case.
        has_quotation: Whether `text` precedes a quoted message, so that it needs no content.

    Returns:
        The remaining text, or `text` if nothing would remain.
    """
    body = DEVICE_FOOTER.sub("", GREETING.sub(_replace_greeting, text, count=2)).strip()
    return _strip_closing(_strip_signature_block(body), has_quotation) or text


def _replace_greeting(greeting: re.Match[str]) -> str:
    if not (name := (greeting["name"] or "").strip()):
        return ""
    words = name.lower().split()  # within a line, "Hello Kitty, who drew her?" is no greeting
    is_addressee = greeting["end"] == "\n" or words[0] in GIVEN_NAMES or _is_team_name(name)
    return "" if is_addressee and _is_name(name) else greeting[0]


def _strip_signature_block(text: str) -> str:
    """Removes a signature without a closing: after a delimiter, or one that starts with a name."""
    if "\n" not in text:
        return text
    body, *signature = SIGNATURE_DELIMITER.split(text, maxsplit=1)
    if signature and len(lines := signature[0].split("\n")) <= MAX_SIGNATURE_LINES:
        if _is_signature_line(lines[0]):
            return "\n".join([body, *filter(_is_message_line, lines[1:])])
        text = "\n".join([body, *lines])
    lines = text.split("\n")
    if lines[-1].lstrip("-~\u2013\u2014 ").lower() in GIVEN_NAMES:
        return "\n".join(lines[:-1])
    start = len(lines)
    while start > 1 and _is_signature_line(lines[start - 1]):
        start -= 1
    fields = [field for line in lines[start:] for field in _split_fields(line)]
    has_contact = any(CONTACT_DETAIL.fullmatch(field) and "//" not in field for field in fields)
    has_person = bool(fields) and " " in fields[0] and fields[0].split()[0].lower() in GIVEN_NAMES
    is_signature = (has_contact or (has_person and len(fields) > 1)) and _is_name(fields[0])
    return "\n".join(lines[:start]) if is_signature else text


def _is_message_line(line: str) -> bool:
    """Accepts a question, a postscript or an error message, none of which is in a signature."""
    return bool(POSTSCRIPT.match(line) or line.endswith("?") or DIAGNOSTIC_WORD.search(line))


def _strip_closing(text: str, has_quotation: bool) -> str:
    """Removes the last closing with its signature, and keeps any lines after the signature.

    A signature starts with one of `GIVEN_NAMES`. After a comma or a formal closing it may start
    with another name that has no common English word: "Paper Jam" is content.
    """
    if not (closings := list(CLOSING.finditer(text))):
        return text
    closing = closings[-1]
    lines = text[closing.end() :].splitlines()[1:]
    if name := closing["name"] or (lines and lines.pop(0)):
        words = [word.strip(".,!").lower() for word in name.partition(",")[0].split()] or [""]
        starts_with_name = words[0] in GIVEN_NAMES or (
            (closing["comma"] or closing["formal"])
            and (_read_common_words().isdisjoint(words) or _is_team_name(name))
        )
        if not (starts_with_name and name[0].isalpha() and _is_signature_line(name)):
            return text
    # A line between the name and a later signature line, such as a slogan, is in the signature.
    signature_flags = [*map(_is_signature_line, lines[:MAX_SIGNATURE_LINES])]
    end = max((index + 1 for index, flag in enumerate(signature_flags) if flag), default=0)
    body = text[: closing.start()].rstrip()
    kept_lines = [body, *filter(_is_message_line, lines[:end]), *lines[end:]]
    if not has_quotation and all(map(is_filler, kept_lines)):
        # The question may be a line that resembles a job title.
        kept_lines = [body, *filter(_is_name, lines)]
    return "\n".join(kept_lines)


@functools.cache
def _read_common_words() -> frozenset[str]:
    return frozenset(COMMON_WORDS_PATH.read_text(encoding="utf-8").split())


def _is_team_name(line: str) -> bool:
    return bool(ROLE_WORD.fullmatch(line.split()[-1]))


def _is_name(text: str) -> bool:
    """Accepts capitalized words and acronyms, or one of `GIVEN_NAMES` in any letter case."""
    words = text.split()
    return text.lower() in GIVEN_NAMES or (
        len(words) <= MAX_NAME_WORDS
        and not DIAGNOSTIC_WORD.search(text)
        and any(map(_is_name_word, words))
        and all(_is_name_word(word) or NAME_MODIFIER.fullmatch(word) for word in words)
    )


def _is_name_word(word: str) -> bool:
    return bool(ROLE_WORD.fullmatch(word) or (NAME_WORD.fullmatch(word) and word.istitle()))


def _is_signature_line(line: str) -> bool:
    """Accepts a line whose fields are all names, contact details or parts of an address."""
    return len(line) <= MAX_SIGNATURE_LINE_LENGTH and all(
        _is_name(field) or CONTACT_DETAIL.fullmatch(field) or POSTAL_ADDRESS.fullmatch(field)
        for field in _split_fields(line)
    )


def _split_fields(line: str) -> list[str]:
    return FIELD_SEPARATOR.split(PRONOUNS.sub("", line).rstrip(","))
