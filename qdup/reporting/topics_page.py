"""Writes the page of `qdup topics`: a bar chart whose rows expand to examples. It has no script."""

from html import escape
from importlib import resources
from pathlib import Path
from string import Template

from qdup.io.atomic import write_text
from qdup.reporting.topic_columns import RowTopics, Topic

MAX_LISTED_TOPICS = 300


def write_topics_page(path: Path, row_topics: RowTopics, title: str, faq_name: str) -> None:
    """Atomically writes a self-contained page.

    Args:
        path: The HTML file.
        row_topics: The topics. Those of one row are only counted.
        title: The input's display name.
        faq_name: The FAQ's display name, which is ignored without an FAQ.
    """
    topics = [topic for topic in row_topics.topics if topic.size > 1]
    row_count, listed = len(row_topics.numbers), topics[:MAX_LISTED_TOPICS]
    summary = f"Rows: {row_count:,}. Topics of two or more rows: {len(topics):,}."
    if row_topics.has_faq:
        sizes = [topic.size for topic in topics if topic.match is None]
        summary += f" Not covered by {faq_name}: {len(sizes):,}, with {sum(sizes):,} rows."
    other_count = row_count - sum(topic.size for topic in listed)
    items = [
        _format_topic(topic, number, row_count, listed[0].size, row_topics.has_faq)
        for number, topic in enumerate(listed, 1)
    ]
    template = resources.files("qdup.reporting").joinpath("page", "topics.html").read_text("utf-8")
    page = Template(template).substitute(
        title=escape(title),
        summary=escape(summary),
        filter_hidden="" if row_topics.has_faq else "hidden",
        topics="\n".join(items),
        footer=f"Rows in smaller topics, or alone: {other_count:,}." if other_count else "",
    )
    write_text(path, page)


def _format_topic(topic: Topic, number: int, row_count: int, max_size: int, has_faq: bool) -> str:
    is_uncovered = has_faq and topic.match is None
    badge = "<b>Not in the FAQ</b> · " if is_uncovered else ""
    examples = "".join(f'<li dir="auto">{escape(example)}</li>' for example in topic.examples)
    match = (
        f'<p>In the FAQ: <q dir="auto">{escape(topic.match[:500])}</q></p>' if topic.match else ""
    )
    return f"""<details class="{"uncovered" if is_uncovered else "topic"}"><summary>
<span class="number">{number}</span>
<span><span dir="auto">{escape(topic.name)}</span>
<small>{badge}{escape(", ".join(topic.terms))}</small></span>
<span class="track"><span class="bar" style="width: {topic.size / max_size:.1%}"></span></span>
<span class="size">{topic.size:,} <small>{topic.size / row_count:.1%}</small></span>
</summary>{match}<ul>{examples}</ul></details>"""
