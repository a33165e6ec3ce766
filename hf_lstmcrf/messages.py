"""Errors and notes for the user. Whatever they quote from a file is shown, and never obeyed by a terminal."""

import logging
import re

# Control characters, bidirectional overrides and lone surrogates. Tabs and line ends are left alone.
CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff](?<!\r(?=\n))"
)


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
    return True
