"""Strips what mail clients and trackers add to a message: quoted replies and subject prefixes."""

import functools
import itertools
import re

from qdup.data.normalization import normalize_text
from qdup.matching.preprocessing.filler import is_filler
from qdup.matching.preprocessing.logs import DIAGNOSTIC_WORD
from qdup.matching.preprocessing.salutations import strip_salutations

SUBJECT_PREFIXES = re.compile(
    r"(?:(?:re|fwd?|aw|wg|sv|vs|tr|rv|antw|odp|res|enc|回复|转发)(?:\[\d+\])? ?[:\uff1a] ?"
    r"|(?:urgent|important|external|question|bug|issue|help|subject|(?:ticket|case) #?\d+): "
    r"|\*{1,3} ?(?:urgent|spam|external) ?\*{1,3} ?"
    r"|\[(?:ext(?:ernal)?(?: \w+)?|spam|urgent|bug(?: report)?|question|help|issue|support|solved"
    r"|resolved|closed|feature(?: request)?|jira|(?:[a-z]+[ :-]{0,2})?#\w[\w-]*"
    r"|(?:ticket|case|request|ref|id)[ :-]{0,2}[\w-]*\d|(?-i:[A-Z]{2,10})-\d{3,})\][ :-]*)+",
    re.IGNORECASE,
)
HEADER_FIELD = re.compile(
    r"\**(?:(?P<sender>from|von|de|van|da)|(?P<subject>subject|betreff|objet|asunto|onderwerp)"
    r"|sent|date|to|cc|bcc|reply-to|importance|gesendet|datum|an|envoyé|à|enviado(?: el)?|para"
    r"|verzonden|aan) ?:\** ?(?P<value>.*)",
    re.IGNORECASE,
)
# A reply's subject, or the date field that only Outlook's quoted header has.
THREAD_EVIDENCE = re.compile(
    r"^\**(?:(?:\w+:\** )?(?:re|aw|sv)|sent|gesendet|envoyé|enviado(?: el)?|verzonden) ?:",
    re.IGNORECASE | re.MULTILINE,
)
FORWARD_PREFIX = re.compile(r"(?:fwd?|wg|tr|rv) ?:", re.IGNORECASE)
FORWARD_MARKER = re.compile(r"-* ?(?:begin )?forwarded message:? ?-*", re.IGNORECASE)
REPLY_MARKER = re.compile(
    r"-{2,} ?(?:original|previous|ursprüngliche|message d'|mensaje original)[\w ]*-{2,}"
    r"|[#=-]{2,}[ -]*(?:please )?(?:type|write|reply) [\w ]*above this line[ #=-]*"
    r"|.{1,100} (?:wrote|writes):",
    re.IGNORECASE,
)
# The start of a quoted message in an export that replaced line breaks with spaces.
FLATTENED_QUOTE = re.compile(
    r" (On (?:\w+,? ){0,2}\d.{5,100}? wrote:|-{3,} ?Original Message ?-{3,}) "
)
MAX_ATTRIBUTION_LENGTH = 200  # the library's patterns take quadratic time
MAX_THREAD_DEPTH = 5


def strip_subject_prefixes(text: str) -> str:
    """Returns `text` without leading markers such as `Re:`, `[EXTERNAL]` and `[Ticket #123]`."""
    prefixes = SUBJECT_PREFIXES.match(text)
    return text[prefixes.end() :] if prefixes else text


def strip_quoted_replies(text: str) -> str:
    """Keeps a thread's latest message.

    A forwarded message is kept too, and so is a quoted one if the latest only refers to it.

    Args:
        text: Text with line feeds as its only line breaks.

    Returns:
        The messages that contain the question.
    """
    if "\n" not in text:
        text = FLATTENED_QUOTE.sub(r"\n\1\n", text, count=1)
    if "\n" not in text:
        return text
    lines, messages = text.split("\n"), list[str]()
    for _depth in range(MAX_THREAD_DEPTH):
        latest_lines, quoted_lines, is_forward = _split_thread(lines)
        latest = "\n".join(latest_lines)
        if not quoted_lines:
            return "\n".join([*messages, latest])
        subject, quoted_lines = _split_header(quoted_lines)
        own_text = _extract_own_text(latest).removeprefix(subject)
        first_line, _, later_lines = own_text.partition("\n")
        is_reminder = any(map(str.isalpha, later_lines)) and is_filler(later_lines)
        if is_reminder and not is_filler(first_line):
            messages.append(first_line)  # a subject, which may be as generic as "Your account"
        elif not is_filler(own_text):
            messages.append(strip_salutations(normalize_text(latest)) if is_forward else latest)
            if not is_forward:
                return "\n".join(messages)
        elif subject and not messages:
            messages.append(subject)
        lines = quoted_lines
    return "\n".join([*messages, *lines])


def _split_thread(lines: list[str]) -> tuple[list[str], list[str], bool]:
    """Returns the latest message, the unquoted earlier messages, and whether they are forwarded."""
    stripped_lines = [line.strip() for line in lines]
    is_fenced = False
    for index, line in enumerate(stripped_lines):
        is_fenced ^= line.startswith("```")
        if is_fenced or not line:
            continue
        next_line = stripped_lines[index + 1] if index + 1 < len(lines) else ""
        is_forward = bool(FORWARD_MARKER.fullmatch(line))
        if is_forward or REPLY_MARKER.fullmatch(line) or _is_attribution(line):
            start = index + 1
        elif next_line and not line.startswith(">") and _is_attribution(f"{line} {next_line}"):
            start = index + 2
        elif (field := HEADER_FIELD.match(line)) and field["sender"]:
            if not _is_quoted_header(stripped_lines[0], stripped_lines[index : index + 8]):
                continue
            start = index
        elif line.startswith(">") and not _is_quoted_output(stripped_lines, index):
            start = index
        else:
            continue
        latest, earlier = lines[:index], stripped_lines[start:]
        if next(filter(None, earlier), "").startswith(">"):  # the reply may be below or inline
            latest += [line for line in earlier if not line.startswith(">")]
            earlier = [line[1:].lstrip() for line in earlier if line.startswith(">")]
        return latest, earlier or [""], is_forward or bool(FORWARD_PREFIX.match(lines[0]))
    return lines, [], False


def _is_quoted_header(subject: str, lines: list[str]) -> bool:
    """Requires evidence of a thread, because a contact form's fields resemble a header."""
    header = [*itertools.takewhile(HEADER_FIELD.match, lines)]
    return len(header) > 1 and bool(THREAD_EVIDENCE.search("\n".join([subject, *header])))


def _is_quoted_output(lines: list[str], index: int) -> bool:
    """Accepts a line of a block quotation that is an error message, or follows a colon."""
    if index and lines[index - 1].startswith(">"):
        return True  # the block's first line was accepted
    introduction = next(filter(None, reversed(lines[max(0, index - 3) : index])), "")
    first_line = next((text for line in lines[index : index + 5] if (text := line.strip("> "))), "")
    is_personal = re.search(r"\b(?:I|[Ww]e|[Mm]y|[Oo]ur)\b", first_line)
    return (
        introduction.endswith(":")
        or lines[index].startswith(">>> ")
        or bool(DIAGNOSTIC_WORD.search(first_line) and not is_personal)
    )


def _is_attribution(line: str) -> bool:
    return (
        len(line) <= MAX_ATTRIBUTION_LENGTH
        and line.endswith((":", "\uff1a"))
        and any(map(str.isdigit, line))
        and bool(_compile_attribution_pattern().match(line))
    )


@functools.cache
def _compile_attribution_pattern() -> re.Pattern[str]:
    """Returns the pattern of "On DATE, NAME wrote:" in each language of mail-parser-reply."""
    from mailparser_reply.constants import MAIL_LANGUAGES

    patterns = (language.get("wrote_header") for language in MAIL_LANGUAGES.values())
    return re.compile("|".join(filter(None, patterns)))


def _split_header(lines: list[str]) -> tuple[str, list[str]]:
    """Returns a message's subject, without prefixes, and the lines after its header."""
    subject = ""
    for index, line in enumerate(lines):
        if field := HEADER_FIELD.match(line):
            subject = strip_subject_prefixes(field["value"]) if field["subject"] else subject
        elif line:
            return subject, lines[index:]
    return subject, []


def _extract_own_text(message: str) -> str:
    return strip_salutations(strip_subject_prefixes(normalize_text(message)), has_quotation=True)
