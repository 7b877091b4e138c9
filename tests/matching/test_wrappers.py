"""What mail clients, forms and terminals add to a question is stripped, and content is kept."""

import pytest

from qdup.matching.preprocessing import preprocess_text

QUESTION = "Why was my card charged twice?"
WRAPPERS = {
    "html": "<html><head><style>p {{color: red}}</style></head><body><p>{}</p></body></html>",
    "html-breaks": "Hello,<br><br>{}<br>Thanks,<br>Maria",
    "html-quotation": '<div dir="ltr">{}</div><div class="gmail_quote">On 3 May 2024, Support '
    "&lt;help@example.com&gt; wrote:<blockquote><p>Your parcel has shipped.</p></blockquote></div>",
    "markdown": "<!-- Search first. -->\n**{}**\n\n![screenshot](https://example.com/a.png)",
    "terminal": "\x1b[1;31m{}\x1b[0m",
    "prefixes": "RE: Fwd: [EXTERNAL] [Ticket #48213] {}",
    "top-post": "{}\r\n\r\nOn Fri, 3 May 2024 at 09:12, Support <help@example.com>\r\nwrote:\r\n"
    "> Your parcel has shipped.\r\n> It can't be changed.",
    "bottom-post": "Am 03.05.2024 um 09:12 schrieb Support:\n> Ihr Paket ist unterwegs.\n\n{}",
    "bare-quotation": "{}\n\n> We have closed your ticket.\n> Rate our service.",
    "outlook": "{}\n\n________________\nFrom: Support\nSent: Friday\nTo: Me\nSubject: Parcel\n\n"
    "Your parcel has shipped.",
    "forward": "FYI, see below.\n\n---------- Forwarded message ---------\nFrom: a@example.com\n"
    "Date: Friday\n\n{}",
    "reminder": "Any update on this?\n\nOn 3 May 2024, Maria wrote:\n> Hi,\n> {}\n> Thanks",
    "signed-reminder": "Any update?\nThanks,\nMaria\nSenior Buyer\n\n> {}",
    "deleted": "Why was my <del>account</del> card charged twice?",
    "logo": '<p>{}</p><p>Thanks,<br>Maria<br><img src="a.png" alt="Example Ltd logo"></p>',
    "delimiter": "{}\n-- \nMaria Example\nMaking widgets since 1999",
    "contact-block": "{}\n\nMaria Example (she/her)\nBuyer | Example Ltd\nM: +44 20 7946 0000",
    "address": "{}\nBest regards,\nMaria Example\nwe make things\n12 High Street, London EC1A 1AA",
    "disclaimer": "{}\n\nThis message is confidential and meant for the addressee alone. Any "
    "disclosure is prohibited. If you received this message in error, tell the sender.",
    "banner": "CAUTION: This email came from outside the company. Do not open attachments unless "
    "you know the sender.\n\n{}",
    "issue-form": "### Before you post\n\n- [x] I searched the tracker\n\n### Tell us\n\n{}\n\n"
    "### App version\n\n4.2.1\n\n### Anything else?\n\n_No response_",
    "web-form": "Name: Maria Example\nEmail: maria@example.com\nPriority: High\nMessage: {}",
    "flat-form": "Name: Maria | Email: maria@example.com | Message: {}",
    "flat-thread": "Hi John, {} On Fri, 3 May 2024, Support wrote: > Your parcel has shipped.",
    "flat-signature": "{} Regards, Maria Example, Example Ltd",
    "name-and-role": "{}\nMaria Example\nIT Department",
    "bbcode": '[quote="maria"]It has shipped.[/quote]\n[b]{}[/b]',
    "jira": "h3. Description\n{{quote}}{}{{quote}}\n\nh3. Environment\nWindows 11",
    "routine-log": "{}\n```\n2024-05-03 09:12:01,123 INFO started\n09:12:02 DEBUG ready\n```",
}


@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_wrapper_is_stripped(wrapper):
    assert preprocess_text(wrapper.format(QUESTION)) == QUESTION.lower()


@pytest.mark.parametrize(
    "text",
    [
        "what does <br> do?",
        "<div> vs <span>, which one?",
        "what does &lt; mean?",
        "why is 2**3 not 2**4?",
        "when is __init__ called?\nand a*b*c?",
        "> or >> in bash?",
        "[macos] the menu is blank",
        "why does each mail say that it came from outside the company, and can i hide that?",
        "the export stops\nbrowser: can't open the file",
        "why does \\033[31m print nothing?",
    ],
)
def test_text_that_resembles_wrapper_is_preserved(text):
    assert preprocess_text(text) == text


@pytest.mark.parametrize(
    "wrapper",
    [
        "The build stops.\n\n> {}",
        "The build stops.\n-- \n{}",
        "The build stops.\nRegards,\nMaria\n{}\nExample Ltd",
        "The build stops.\n### Environment\n{}\n### Logs\nnone",
        "The build stops.\n[09:12:01] {0}\n[09:12:02] {0}\n  at a.b.Main.run(Main.java:12)",
        'The build stops.\nTraceback (most recent call last):\n  File "a.py", line 1\n    f()\n{}',
        "<p>The build stops.</p><pre><code>{}</code></pre>",
    ],
)
def test_error_message_is_preserved(wrapper):
    assert preprocess_text(wrapper.format("Access Denied")) == "the build stops.\naccess denied"


def test_wrapped_lines_are_joined():
    text = "I changed my address last week but the confirmation that you sent still\nshows the old"
    assert preprocess_text(text) == text.replace("\n", " ").lower()


def test_numbers_are_masked_only_on_request():
    texts = [f"Where is order {number}?" for number in ("7", "#48213", "AB-1234-X", "1,250.50")]
    assert len({preprocess_text(text) for text in texts}) == len(texts)
    assert {preprocess_text(text, mask_numbers=True) for text in texts} == {"where is order 0?"}


@pytest.mark.parametrize(
    "wrapper",
    [
        "New message\nFrom: Ann <ann@example.com>\nSubject: Hello\n\nMessage Body:\n{}",
        "Contact form\nFrom: Ann\nSubject: {}\nMessage: Please call me back.",
        "Fwd: Mail\nThis is for your desk.\n\nFrom: Ann\nSent: Monday\nSubject: Hello\n\n{}",
        "Re: Ticket update\nStill not working.\n\n> {}",
        "Access request\n- [x] {}\n- [ ] VPN",
        "Please change my booking.\nFrom: London\nTo: {}",
        "Please install this.\nName: {}\nVersion: 3",
        "Support request\nCategory: {}",
        "Alert\n10:00:00 INFO {}",
        "Re: Your account\nAny update?\n\nOn 3 May 2024, Ann wrote:\n> {}",
        "Re: Ticket\nThis is urgent, please escalate.\n\n> {}",
        "Upgrade request\nOS: Windows\nDevice: {}",
        "Please move me to:\nDepartment: {}",
        "What does this mean?\n<img src='a.png' alt='{} declined'>",
        '<p>What does this mean?</p><p><img alt="{} declined" src="a.png"></p>',
        "What does this mean?\n![{} declined](https://example.com/a.png)",
        "Can you help?\nThanks,\nAnn\n{} Jammed Again",
    ],
)
def test_only_distinguishing_content_is_preserved(wrapper):
    assert "payroll" in preprocess_text(wrapper.format("Payroll"))
