"""Strips the parts of pasted logs that vary between reports of one fault. Errors are kept."""

import re

# The escape character may have been replaced by its symbol or its source form, or dropped.
TERMINAL_CODE = re.compile(
    r"[\x1b\u241b](?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))"
    r"|(?:\^\[|_x001B_|\ufffd)\[[\d;]*[mK]|(?<!\\e)(?<!\\033)(?<!\\x1b)\[\d{1,2}(?:;\d{1,3})*m(?!\])"
)
# Words that distinguish an error message, such as "Access Denied", from a name or metadata.
DIAGNOSTIC_WORD = re.compile(
    r"\b(?:\w*errors?|\w*exception|warning|fatal|fault|fail\w*|crash\w*|panic|timeout|overflow"
    r"|invalid|un(?:available|known|authori[sz]ed|able)|forbidden|broken|missing|bad|full|not?"
    r"|cannot|out|\w+n't|(?:deni|refus|reject|declin|expir|abort|kill|lock|block|exceed|requir)ed)\b",
    re.IGNORECASE,
)
TIMESTAMP = (
    r"\[?(?:(?:\d{4}[-/]\d\d[-/]\d\d|[A-Z][a-z]{2} +\d{1,2})[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"(?:Z| ?[+-]\d\d:?\d\d| UTC)?\]?|\[ *\d+\.\d{3,}\]"
)
LOG_PREFIX = re.compile(rf"(?:{TIMESTAMP})(?: [\w.-]+ [\w./-]+\[\d+\]:)?[ :|-]*")
ROUTINE_RECORD = re.compile(r"(?:\[[^][]{0,40}\] )?\[?(?:INFO|DEBUG|TRACE|VERBOSE|NOTICE)\b")
STACK_FRAME = re.compile(
    r"at [\w$.<>/\[\] `-]{1,300}\(.{0,300}\)(?: in .{1,300})?$|at \S{1,300}:\d+(?::\d+)?$"
    r"|\.\.\. \d+ (?:more|common frames omitted)$|#\d+ +0x[\da-f]+ |from \S+:\d+:in "
    r"|Traceback \(most recent call last\):$|[\^~]{3,}$"
)
PYTHON_FRAME = re.compile(r"^ *File \"[^\"\n]+\", line \d+.*(?:\n {4}(?!File ).*)?", re.MULTILINE)
MIN_REMAINDER_LENGTH = 15  # characters; under a subject such as "Alert", the log is the content
MEMORY_ADDRESS = re.compile(r"\b0x[\da-f]{9,16}\b")  # an error code has at most 8 digits


def strip_terminal_codes(text: str) -> str:
    """Returns `text` without ANSI escape sequences."""
    return TERMINAL_CODE.sub("", text) if "[" in text or "]" in text else text


def strip_log_noise(text: str) -> str:
    """Removes timestamps, stack frames, routine records, memory addresses and repeated records.

    Args:
        text: Text with its original indentation.

    Returns:
        The remaining lines, or `text` if it is one line or too little would remain.
    """
    if "\n" not in text:
        return text
    lines, seen_records = [], set()
    for line in MEMORY_ADDRESS.sub("0x0", PYTHON_FRAME.sub("", text)).split("\n"):
        record = line.strip()
        if prefix := LOG_PREFIX.match(record):
            line = record = record[prefix.end() :]
            if record in seen_records:
                continue
            seen_records.add(record)
        is_routine = ROUTINE_RECORD.match(record) and not DIAGNOSTIC_WORD.search(record)
        if not (is_routine or STACK_FRAME.match(record)):
            lines.append(line)
    return "\n".join(lines) if len("".join(lines).strip()) >= MIN_REMAINDER_LENGTH else text
