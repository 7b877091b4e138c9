"""Recognizes the text that exporters write in place of a missing value."""

import re

FIELD_NAME = (
    r"(?:subject|title|description|summary|content|text|body|message|question|comment|value|data)"
)
# Missing-value placeholders from mail clients, forums, spreadsheets and serializers.
PLACEHOLDER = re.compile(
    r"(?:(?:re|fwd?|aw): ?)*"
    r"(?:[\s!-/:-@\[-`{-~\u2010-\u2027]*"  # punctuation only
    r"|#(?:n/?[adv]|[^\W\d][\w/]*[!?])"  # spreadsheet error value
    r"|[(\[<\uff08](?:(?:no|kein|ohne|sans|pas d[e']|aucun|sin|sem|senza|nessun|geen|brak|без) ?\b"
    r"\w+|[无無]\w{1,3}|\w{1,3}(?:なし| ?없음))[)\]>\uff09]"  # "(no subject)", localized
    r"|(?:</?(?:p|br|div|span) ?/?>|&nbsp;| )+|err:\d{3}"  # empty HTML; LibreOffice error value
    r"|[(\[<*_-]* ?"
    rf"(?:(?:no|empty|missing|without|untitled) {FIELD_NAME}(?: (?:provided|given|available))?"
    rf"|(?:(?:this )?(?:{FIELD_NAME}|post|topic|reply) (?:was |has been )?)?"
    r"(?:deleted|removed|redacted|withdrawn)(?: by (?:the |an? )?\w+)?"
    r"|not (?:available|applicable|provided|set)"
    r"|n[/.]?a|na[nt]|null|nil|none|undefined|unknown|empty|blank|untitled|tb[acd]|todo|\\n"
    r"|no response|object object)"
    r"\.? ?[)\]>*_-]*)"
)
MAX_PLACEHOLDER_LENGTH = 60


def is_placeholder(line: str) -> bool:
    """Returns whether `line` is blank, only punctuation, or a missing-value placeholder."""
    return len(line) <= MAX_PLACEHOLDER_LENGTH and bool(PLACEHOLDER.fullmatch(line.lower()))
