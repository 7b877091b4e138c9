"""Salutations and signatures are stripped, and content is preserved."""

import pytest

from qdup.matching.preprocessing import preprocess_text
from qdup.matching.preprocessing.literals import has_literal_conflict


@pytest.mark.parametrize(
    "text",
    [
        "hello world in java",
        "hello kitty, who drew her?",
        "how do i say thanks, formally",
        "thanks",
        "hi-fi hums. best cable",
        "i got the refund. thanks. now my account is locked",
        "i got the refund.\nthanks\nnow my account is locked.",
        "it works. thanks, but why?",
        "hello my printer is broken,\nwhat now?",
        "hello, world prints nothing",
        "translate this:\nthank you",
        "translate this:\ngood morning, everyone",
        "where is the money?\nsent from my savings",
        "what now? thanks, printer broken",
    ],
)
def test_text_that_resembles_salutation_is_preserved(text):
    assert preprocess_text(text) == text


def test_greeting_after_subject_line_is_stripped():
    assert preprocess_text("VPN\nHi team,\nIt is down.\nMany thanks!") == "vpn\nit is down."


@pytest.mark.parametrize(
    "closing",
    [
        " Thanks!",
        " Thanks! Omar",
        " thanks, priya",
        "\nThanks!\nMaria Lopez",
        "\nCheers,\nXiomara\nSent from my iPad",
        "\nRegards\nJ. McAllister\nHead of IT, Sample GmbH\nTel: +44 20 7946 0000 | j@example.com",
    ],
)
def test_signature_is_stripped(closing):
    assert preprocess_text(f"Dear Ms Okafor,\nThe VPN is down.{closing}") == "the vpn is down."


@pytest.mark.parametrize("closing", ["Thank you!", "Thanks,", "Regards,\nMaria"])
@pytest.mark.parametrize("line", ["Access Denied", "OOM", "KeyError", "segfault", "Order 555-1234"])
def test_content_after_closing_is_preserved(closing, line):
    assert preprocess_text(f"What causes it? {closing}\n{line}").endswith(f"\n{line.lower()}")


@pytest.mark.parametrize("line", ["Too Many Redirects", "Blue Screen", "Paper Jam", "Toner Low"])
def test_capitalized_common_words_after_closing_are_preserved(line):
    assert preprocess_text(f"What does this mean?\nThanks,\n{line}").endswith(line.lower())


@pytest.mark.parametrize("name", ["Ngozi Okafor", "Mark Green", "Billing Team", "Tomasz"])
def test_name_after_closing_is_stripped(name):
    assert preprocess_text(f"What does this mean?\nThanks,\n{name}") == "what does this mean?"


@pytest.mark.parametrize(
    "text",
    ["(post deleted by author)", "This message was deleted.", "<p></p>", "&nbsp;", "Err:502"],
)
def test_deletion_notice_and_empty_markup_are_placeholders(text):
    assert preprocess_text(text) == ""


@pytest.mark.parametrize(
    "commands", [("chmod +x", "chmod +X"), ("tar xjf", "tar xJf"), ("ssh \u2013l", "ssh \u2013L")]
)
def test_options_that_differ_in_case_conflict(commands):
    assert has_literal_conflict(*(preprocess_text(f"What does {text} do?") for text in commands))
