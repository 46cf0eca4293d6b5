"""The one exception that users are meant to see."""


class QwardenError(Exception):
    """Bad input, or a failure that the user can mend. One line: the file, the place, the cause."""
