"""Errors and notes for the user. Whatever they quote from a file is shown, and never obeyed by a terminal."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Control characters, bidirectional overrides and lone surrogates. Tabs and line ends are left alone.
CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff](?<!\r(?=\n))"
)
_COUNT = re.compile(r" \(([\d,]+) in all")
_held_warnings: ContextVar[list[logging.LogRecord] | None] = ContextVar("held_warnings", default=None)


def escape_controls(text: str) -> str:
    """Return `text` with its control characters spelled out, as `\\x1b` or `\\u202e`."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


class InputError(ValueError):
    """Bad input. The message is one line that names the file, the line where there is one, and the cause."""

    def __str__(self) -> str:
        return escape_controls(super().__str__())


def get_logger(name: str) -> logging.Logger:
    """Return a module's logger, which escapes control characters.

    Progress is logged as `info`. A note that something was chosen, left out or changed is a `warning`, which Python
    shows without any set-up.
    """
    logger = logging.getLogger(name)
    logger.addFilter(_escape_record)
    return logger


def _escape_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = escape_controls(record.getMessage()), None
    if record.levelno == logging.WARNING and (held := _held_warnings.get()) is not None:
        held.append(record)
        return False
    return True


@contextmanager
def summarized_warnings() -> Iterator[None]:
    """Hold back this thread's warnings of the form `PLACE: reason`, and log them as one: a line a reason."""
    records: list[logging.LogRecord] = []
    token = _held_warnings.set(records)
    try:
        yield
    finally:
        _held_warnings.reset(token)
        by_reason: dict[str, list[str]] = {}
        for record in records:
            by_reason.setdefault(_COUNT.sub("", record.msg.partition(": ")[2] or record.msg), []).append(record.msg)
        if records:
            logging.getLogger(records[0].name).warning("\n".join(map(_summarize, by_reason.values())))


def _summarize(messages: list[str]) -> str:
    """Return the first of some warnings that differ only in their place and their count, with the totals."""
    if len(messages) == 1:
        return messages[0]
    total = sum(int(count.replace(",", "")) for message in messages for count in _COUNT.findall(message)[:1])
    return _COUNT.sub(f" ({total:,} in all", messages[0]) + f" [this and {len(messages) - 1:,} more of the files]"


def escape_json(line: str) -> str:
    """Return a line of JSON that means the same, with its control characters and lone surrogates escaped."""
    return line if line.isprintable() else CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def to_json_line(value: object) -> str:
    """Return `value` as readable JSON that is safe to show in a terminal."""
    return escape_json(json.dumps(value, ensure_ascii=False))
