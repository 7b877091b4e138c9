"""Converts HTML and Markdown to plain text. A tag or a symbol that a question is about is kept."""

import functools
import html
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

HEADING_MARKER = "### "  # starts each heading in the results; `strip_form_fields` removes it

HTML_EVIDENCE = re.compile(
    r"^\s?<(?:!doctype|html|body|p|div|span|font|table|ul|ol|h[1-6]|blockquote|pre|b|strong)\b"
    r"[^<>]{0,2000}>(?![ ,]+(?:tags?|elements?|vs|and|or|in|inside)\b)"
    r"|</(?:p|div|html|body|table|ul|ol|pre|blockquote)>$"
    r"|(?<=[\w.,!?>])<br ?/?>|<br ?/?>(?=[\w<])|<a [^<>]{0,2000}>[^<>]{1,2000}</a>"
    r"|(?<=\w )<(b|i|em|strong|del)>[\w ]{1,200}</\1>",
    re.IGNORECASE | re.MULTILINE,
)
COMMENT = re.compile(r"^ ?<!--(?:(?!<!--).)*?-->", re.DOTALL | re.MULTILINE)
ESCAPED_CHARACTER = re.compile(r"&(?:amp|quot|apos|[lr][sd]quo|#\d{2,6}|#x[\da-fA-F]{2,5});")
ATTACHED_SPACE_ENTITY = re.compile(r"(?<=\S)&nbsp;|&nbsp;(?=\w)")
HIDDEN_ELEMENTS = (
    "head, script, style, summary, del, .gmail_signature, .moz-signature, #Signature,"
    "[style*='display:none'], [style*='display: none']"
)
LINE_ELEMENTS = "br, div, li, tr, dt, dd"
PARAGRAPH_ELEMENTS = "p, hr, table, ul, ol"
HEADING_ELEMENTS = "h1, h2, h3, h4, h5, h6"
MAX_HTML_TAGS = 5000  # deeply nested elements take quadratic time

INLINE_MARKDOWN_EVIDENCE = re.compile(r"(?=[]*#`_])(?:\*\*|\]\(|^#{1,6} |^```|(?<!\S)[*_]\w)")
BOLD_LINE = re.compile(r"\*\*[^*]{1,80}\*\*:?|\*[^*]{1,80}:\*|h[1-6]\. .{1,80}")
JIRA_MARKUP = re.compile(r"^h[1-6]\. |\{(?:code|noformat|quote|panel|color)(?::[^{}]{0,80})?\}")
BBCODE_ELEMENT = re.compile(r"\[(b|i|u|url|color|size|code)(?:=[^][]*)?\]([^[]*)\[/\1\]")
EMBEDDED_TAG = re.compile(
    r"^</?details>|<summary>[^<>]{0,200}</summary>|^<img [^<>]{0,2000}>|\[(?:image|cid): ?[^][]*\]"
    r"|\[quote=[^][]*\](?:[^[]|\[(?!/?quote))*\[/quote\]",  # BBCode
    re.MULTILINE,
)

IMAGE = re.compile(
    r"""(?:^|(?<=>))<img [^<>]{0,2000}?\balt=(["'])([^<>]{1,200}?)\1[^<>]{0,2000}>"""
    r"|!\[([^][]{1,200})\]\([^()]{0,2000}\)",
    re.MULTILINE,
)
# Alternative text that names a file, or a part of a signature, rather than what the image shows.
GENERIC_IMAGE_TEXT = re.compile(
    r"^\S*$|\.(?:png|jpe?g|gif|webp|svg)$|automatically generated|ai-generated|^alt text$"
    r"|\b(?:image|img|picture|photo|screen ?shot|capture|logo|icon|banner|signature|follow us)",
    re.IGNORECASE,
)

WRAPPED_LINE_LENGTHS = range(55, 81)  # mail clients wrap at 72 to 78 characters
LINE_CONTINUATION = re.compile(r"[a-z]+[ ,.?']|[a-z]+$|I[ ']")


def convert_images(text: str) -> str:
    """Returns `text` with each HTML or Markdown image replaced by any descriptive alt text."""

    def replace_image(image: re.Match[str]) -> str:
        description = image[2] or image[3]
        return image[0] if GENERIC_IMAGE_TEXT.search(description) else description

    return IMAGE.sub(replace_image, text) if "<img " in text or "![" in text else text


def convert_html(text: str) -> str:
    """Returns the visible text of HTML, with Markdown's syntax for quotations, headings and code.

    Args:
        text: Any text. If it isn't HTML, only its comments and common entities are converted.
    """
    if "<" not in text and "&" not in text:
        return text
    text = COMMENT.sub("", text)
    if "```" in text or not HTML_EVIDENCE.search(text) or text.count("<") > MAX_HTML_TAGS:
        text = ATTACHED_SPACE_ENTITY.sub(" ", text)
        return ESCAPED_CHARACTER.sub(lambda entity: html.unescape(entity[0]), text)

    from selectolax.lexbor import LexborHTMLParser

    document = LexborHTMLParser(text.encode(errors="ignore").decode())  # without lone surrogates
    for node in reversed(document.css(HIDDEN_ELEMENTS)):
        node.decompose()
    delimiters_by_selector = {
        LINE_ELEMENTS: ("", "\n"),
        "div": ("\n", ""),
        "td, th": ("", " "),
        PARAGRAPH_ELEMENTS: ("\n\n", "\n\n"),
        HEADING_ELEMENTS: (f"\n\n{HEADING_MARKER}", "\n\n"),
        "pre": ("\n```\n", "\n```\n"),
        "code:not(pre code)": ("`", "`"),
    }
    for selector, (prefix, suffix) in delimiters_by_selector.items():
        for node in document.css(selector):
            node.insert_before(prefix)
            node.insert_after(suffix)
    for node in document.css("blockquote:not(blockquote blockquote)"):
        node.replace_with("".join(f"\n> {line}" for line in node.text().split("\n")) + "\n\n")
    return document.text().replace("\xa0", " ").strip()


def convert_markdown(text: str) -> str:
    """Returns `text` without Markdown, Jira or BBCode syntax, but for headings and inline code."""
    if "[/" in text:
        text = BBCODE_ELEMENT.sub(r"\2", text)
    if "\n" not in text and not INLINE_MARKDOWN_EVIDENCE.search(text):
        return text
    tokens = _create_markdown_parser().parse(EMBEDDED_TAG.sub("", text))
    blocks = []
    for index, token in enumerate(tokens):
        if token.type == "fence":
            blocks.append(token.content)
        elif token.type == "inline":
            lines = "".join(_generate_inline_text(token.children or [])).split("\n")
            first_source_line = token.content.partition("\n")[0].strip()
            if tokens[index - 1].type == "heading_open" or BOLD_LINE.fullmatch(first_source_line):
                lines[0] = HEADING_MARKER + JIRA_MARKUP.sub("", lines[0]).strip("*")
            blocks += [JIRA_MARKUP.sub("", line) for line in lines]
    return "\n".join(blocks)


def unwrap_lines(text: str) -> str:
    """Returns `text` without the line breaks that a mail client inserted within sentences."""
    if "\n" not in text:
        return text
    lines = text.split("\n")
    parts = [lines[0]]
    for previous_line, line in zip(lines, lines[1:], strict=False):  # noqa: RUF007
        previous_line = previous_line.rstrip()
        is_wrapped = (
            len(previous_line) in WRAPPED_LINE_LENGTHS
            and len(line) < WRAPPED_LINE_LENGTHS.stop
            and (previous_line[-1].isalnum() or previous_line[-1] == ",")
            and LINE_CONTINUATION.match(line)
        )
        parts += [" " if is_wrapped else "\n", line]
    return "".join(parts)


@functools.cache
def _create_markdown_parser() -> MarkdownIt:
    """The disabled rules would alter plain text: backslashes, tags, indentation and underlines."""
    from markdown_it import MarkdownIt

    disabled_rules = ["escape", "entity", "code", "lheading", "reference"]
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(disabled_rules)


def _generate_inline_text(tokens: Sequence[Token]) -> Iterator[str]:
    """Keeps the delimiters of `__init__` and `2*3*4`, which CommonMark parses as emphasis."""
    kept_delimiters, previous_text = [], ""
    for token in tokens:
        match token.type:
            case "text":
                yield (previous_text := token.content)
            case "code_inline":
                yield f"`{token.content}`"
            case "softbreak" | "hardbreak":
                yield (previous_text := "\n")
            case "em_open" | "strong_open":
                is_code = token.markup == "__" or previous_text[-1:].isalnum()
                kept_delimiters.append(token.markup if is_code else "")
                yield kept_delimiters[-1]
            case "em_close" | "strong_close":
                yield kept_delimiters.pop()
