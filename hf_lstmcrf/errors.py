"""The error that users can fix."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file, the line where there is one, and the cause."""
