"""The one exception that users are meant to see."""


class QwardenError(Exception):
    """Bad input, or a failure that the user can mend. One line: the file, the place, the cause."""


class DamagedInputError(QwardenError):
    """An input broke off. What came before the damage was read, and is in `result` if any."""

    result: object = None
