"""A method's settings are declared once, for `--set`, the model file, the docs and the tuners."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, NamedTuple, Self

from qwarden.errors import QwardenError

Value = bool | int | float | str

_FLAGS = {"true": True, "yes": True, "on": True, "1": True}
_FLAGS |= {"false": False, "no": False, "off": False, "0": False}


class Declared(NamedTuple):
    """One setting. Its type is its default's."""

    default: Value
    help: str
    allowed: tuple[float, float] = (0, math.inf)  # for numbers; the ends are allowed
    choices: tuple[str, ...] = ()  # for text
    search: tuple[float, float] | None = None  # the range that is worth tuning over
    log: bool = False  # search by ratios

    def read(self, name: str, given: object) -> Value:
        """The value that `given`, or its text, stands for."""
        text = str(given).strip().lower()
        if isinstance(self.default, bool):
            if text not in _FLAGS:
                raise QwardenError(f"setting {name} must be true or false, not {given!r}")
            return _FLAGS[text]
        if isinstance(self.default, str):
            if self.choices and text not in self.choices:
                choices = ", ".join(self.choices)
                raise QwardenError(f"setting {name} must be one of {choices}, not {given!r}")
            return text
        whole, (low, high) = isinstance(self.default, int), self.allowed
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not (math.isfinite(number) and low <= number <= high) or (whole and number % 1):
            kind = "a whole number" if whole else "a number"
            span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
            raise QwardenError(f"setting {name} must be {kind} {span}, not {given!r}")
        return int(number) if whole else number


def setting(default: Value, help: str, **limits: Any) -> Any:
    """Declare a field of a `Settings` class. `limits` are those of `Declared`."""
    return field(default=default, metadata={"declared": Declared(default, help, **limits)})


def like(settings: type["Settings"], name: str, default: Value) -> Any:
    """Another class's setting, with a different default."""
    declared = settings.declared()[name]._replace(default=default)
    return field(default=default, metadata={"declared": declared})


@dataclass(frozen=True)
class Settings:
    """What every method has. Values are checked once, here."""

    preparation: str = setting("default", "The recipe that turns columns into features.")
    validation: float = setting(
        0.2, "Share of the rows held out, for checkpoints and thresholds.", allowed=(0.01, 0.9)
    )

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            object.__setattr__(self, name, declared.read(name, getattr(self, name)))

    @classmethod
    def declared(cls) -> dict[str, Declared]:
        return {one.name: one.metadata["declared"] for one in fields(cls)}

    @classmethod
    def of(cls, changes: Mapping[str, Any]) -> Self:
        """The defaults with these changes, which may be text."""
        known = list(cls.declared())
        changes = {name.strip().lower().replace("-", "_"): x for name, x in changes.items()}
        for name in changes:
            if name not in known:
                close = get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
                raise QwardenError(f"this method has no setting {name!r}; {hint}")
        return cls(**changes)
