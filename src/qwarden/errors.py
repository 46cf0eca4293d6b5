"""The one exception that users are meant to see."""

_HEAD, _TAIL = 500, 300


class QwardenError(Exception):
    """Bad input, or a failure that the user can mend. One line: the file, the place, the cause."""

    def __str__(self) -> str:
        """A message may quote a cell of any length, so a long one loses its middle."""
        text = super().__str__()
        return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} ... {text[-_TAIL:]}"


class DamagedInputError(QwardenError):
    """An input broke off. What came before the damage was read, and is in `result` if any."""

    result: object = None
