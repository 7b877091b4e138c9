"""Strips the English notices that mail servers add: disclaimers, banners and footers."""

import re

SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+")
# A phrase that only a notice has. The rest of its line is then checked against `NOTICE_WORD`.
NOTICE_PHRASE = re.compile(
    r"\b(?:intended (?:\w+ ){0,2}(?:recipients?|addressees?)"
    r"|intended (?:solely |only |exclusively )?for the (?:\w+ ){0,4}"
    r"(?:individual|addressee|recipient|person|named)"
    r"|(?:this|the) (?:e-?mail|message|communication|transmission)\b[^.]{0,100}"
    r"\b(?:confidential|privileged|scanned (?:for|by)|checked for virus)"
    r"|received? this (?:\w+ |e-mail )?(?:in error|by mistake)"
    r"|(?:originated|came|comes|sent|is|received) from (?:outside|an external|a sender outside)"
    r"|(?:do not|don't|never|before you|avoid) (?:click|open)\w* [^.]{0,30}(?:links?|attachments?)"
    r"|(?:caution|careful|care) (?:with|when \w+ing(?: on)?) (?:links|attachments)"
    r"|you don't often get e-?mail from|environment before printing"
    r"|(?:views|opinions) (?:\w+ ){0,4}(?:are|do not) [^.]{0,40}(?:author|sender|represent)"
    r"|accepts? (?:no|any) (?:liability|responsibility)|registered (?:office|in england)"
    r"|you (?:are receiving|received) this (?:\w+ )?because|to unsubscribe(?: from [^.,]{1,60})?,"
    r"|this is an automat\w+ (?:generated )?(?:e-?mail|message|notification)"
    r"|(?:please )?do not reply (?:directly )?to this|reply to this e-?mail directly)",
    re.IGNORECASE,
)
NOTICE_WORD = re.compile(
    r"\b(?:caution|warning|notice|disclaimer|external|confidential\w*|privileged|unauthori[sz]ed"
    r"|prohibited|unlawful|disclos\w+|distribut\w+|recipients?|senders?|notify|delete|destroy"
    r"|virus\w*|phishing|suspicious|liab\w+|registered|company|learn why|unsubscribe"
    r"|links|attachments)\b|^[\W\d]+$",
    re.IGNORECASE,
)
NOTICE_LABEL = re.compile(
    r"\W*(?:caution|disclaimer|(?:confidentiality|legal) (?:notice|note)"
    r"|external (?:e-?mail|sender|message))\W*",
    re.IGNORECASE,
)
# A sentence with one of these is the author's own, although it may quote a notice.
PERSONAL_MARKER = re.compile(r"\?|\b(?:I|[Mm]y|me)\b")
MIN_NOTICE_LENGTH = 30  # characters


def strip_notices(text: str) -> str:
    """Removes each sentence with a `NOTICE_PHRASE`, and the adjacent ones with a `NOTICE_WORD`.

    Args:
        text: A result of `normalize_text`.

    Returns:
        The remaining text, or `text` if nothing would remain.
    """
    if len(text) < 2 * MIN_NOTICE_LENGTH or not NOTICE_PHRASE.search(text):
        return text
    sentences = [
        (line_index, sentence)
        for line_index, line in enumerate(text.split("\n"))
        for sentence in SENTENCE_BOUNDARY.split(line)
    ]
    is_notice = [
        bool(NOTICE_PHRASE.search(sentence) and not PERSONAL_MARKER.search(sentence))
        for _, sentence in sentences
    ]
    for index in range(1, len(sentences)):
        if is_notice[index - 1] and not PERSONAL_MARKER.search(sentence := sentences[index][1]):
            is_notice[index] |= len(NOTICE_WORD.findall(sentence)) > (
                sentences[index][0] != sentences[index - 1][0]  # a new line needs two words
            )
    lines: dict[int, list[str]] = {}
    for (line_index, sentence), is_removed in zip(sentences, is_notice, strict=True):
        if not (is_removed or NOTICE_LABEL.fullmatch(sentence)):
            lines.setdefault(line_index, []).append(sentence)
    return "\n".join(map(" ".join, lines.values())) or text
