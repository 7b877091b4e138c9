"""Strips an issue form's labels, its checklists, and its fields about the reporter's setup."""

import re

from qdup.matching.preprocessing.given_names import GIVEN_NAMES
from qdup.matching.preprocessing.logs import DIAGNOSTIC_WORD
from qdup.matching.preprocessing.markup import HEADING_MARKER

METADATA_LABEL = re.compile(
    r"(?:(?:your|the|full|first|last|customer|contact|requester|app|additional) )?"
    r"(?:(?:[\w.]+ ){0,2}versions?|os|operating system|platform|browsers?|device|environment"
    r"|(?P<long>user[ -]?agent|build identifier)|build(?: id)?|system(?: info\w*)?|hardware"
    r"|desktop|smartphone|name|e-?mail(?: address)?|phone(?: number)?|company|department|location"
    r"|details? of contact|contact(?: details)?|priority|severity|urgency|impact|status"
    r"|channel|source|language|from|to|cc|sent|date|time|submitted(?: \w+)?|reporter|assignee"
    r"|ticket(?: id| number)?|reproducible|frequency|checklist|code of conduct|screenshots?)"
    r"(?: ?[/(][\w /()]*)?",
    re.IGNORECASE,
)
CONTENT_LABEL = re.compile(
    r"(?:(?:your|the|bug|issue|problem|detailed|brief|short) )?"
    r"(?:subject|title|summary|description|details|message|body|question|comments?|notes?|request"
    r"|inquiry|enquiry|issue|problem|describe (?:the|your) \w+|(?:steps )?to reproduce|steps"
    r"|(?:actual|expected|current|observed)(?: (?:results?|behaviou?r|outcome))?"
    r"|additional (?:context|info\w*)|(?:relevant )?logs?(?: output)?|what happened"
    r"|how can we help)",
    re.IGNORECASE,
)
FIELD = re.compile(r"(?P<label>[^:]{1,50}):(?: (?P<value>.*))?")
INLINE_FIELD_SEPARATOR = re.compile(r" \| (?=[A-Z][\w -]{1,20}: )")
CHECKBOX = re.compile(r"\[(?:(?P<mark>[xX])| ?)\] ")
ATTESTATION = re.compile(r"\b(?:I|[Ss]earched|[Cc]hecked|agree|latest|existing|duplicates?)\b")
BARE_SUBJECT = re.compile(r"\w+(?: \w+)?")  # under "Upgrade request", the fields are the content
MAX_METADATA_WORDS = 6
MAX_LABEL_WORDS = 12


def strip_form_fields(text: str) -> str:
    """Removes labels, unchecked boxes, attestations and metadata values. The other values are kept.

    A heading is a label if it has a usual name, or is one of several. `Label: value` needs a
    usual name; a collection's other labels are left to `qdup.matching.templates`.

    Args:
        text: A result of `convert_markdown`, normalized.

    Returns:
        The remaining lines, or all of `text` without heading markers if at most a
        `BARE_SUBJECT` would remain.
    """
    if "\n" not in text and ":" not in text:
        return text.removeprefix(HEADING_MARKER)
    lines = INLINE_FIELD_SEPARATOR.sub("\n", text).split("\n")
    has_sections = sum(line.startswith(HEADING_MARKER) for line in lines) > 1
    kept_lines, is_metadata_section = list[str](), False
    for index, line in enumerate(lines):
        is_heading, line = line.startswith(HEADING_MARKER), line.removeprefix(HEADING_MARKER)
        field = FIELD.fullmatch(line)
        label, value = (field["label"], field["value"]) if field else (line, None)
        label = label.rstrip(" ?")
        metadata = METADATA_LABEL.fullmatch(label) if field or is_heading else None
        if value and metadata:
            is_introduced = bool(kept_lines) and kept_lines[-1].endswith(":")
            is_short = metadata["long"] or _is_metadata_value(value)
            if not is_short or is_introduced or _is_topic(label, value):
                kept_lines.append(line)
        elif metadata:
            is_metadata_section = True
        elif (field or is_heading) and CONTENT_LABEL.fullmatch(label):
            is_metadata_section = False
            kept_lines.append(value or "")
        elif is_heading:
            is_metadata_section = False
            is_title = index == 0 and has_sections and lines[1].startswith(HEADING_MARKER)
            if not has_sections or is_title or value or len(line.split()) > MAX_LABEL_WORDS:
                kept_lines.append(line)
        elif checkbox := CHECKBOX.match(line):
            if checkbox["mark"] and not ATTESTATION.search(line):
                kept_lines.append(line[checkbox.end() :])
        elif not (is_metadata_section and _is_metadata_value(line)):
            kept_lines.append(line)
    remainder = "\n".join(filter(None, kept_lines))
    is_bare_subject = remainder == lines[0] and bool(BARE_SUBJECT.fullmatch(remainder))
    return text.replace(HEADING_MARKER, "") if is_bare_subject or not remainder else remainder


def _is_topic(label: str, value: str) -> bool:
    """Accepts a field that names no person, as in `To: Paris` and `Name: Photoshop`."""
    is_person = "@" in value or " " in value or value.lower() in GIVEN_NAMES
    return label.lower() in ("from", "to", "name") and not is_person


def _is_metadata_value(value: str) -> bool:
    return (
        len(value.split()) <= MAX_METADATA_WORDS
        and not value.endswith("?")
        and not DIAGNOSTIC_WORD.search(value)
    )
