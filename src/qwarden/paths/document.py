"""A TOML document whose every value knows its place, so that a mistake can be named with it."""

import tomllib
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import reduce
from operator import getitem
from typing import Any, NoReturn, Self, TypeVar

from qwarden.errors import QwardenError

Value = TypeVar("Value")

_TYPE_NAMES = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Entry:
    """One value of a document. A key that was left out has the value `None`."""

    file: str
    document: str
    keys: tuple[str | int, ...]
    value: Any

    @classmethod
    def parse(cls, file: str, document: str) -> Self:
        try:
            return cls(file, document, (), tomllib.loads(document))
        except ValueError as error:
            raise QwardenError(f"{file}: not valid TOML: {error}") from None
        except RecursionError:
            raise QwardenError(f"{file}: not valid TOML: nested too deeply") from None

    def __getitem__(self, key: str) -> Self:
        return replace(self, keys=(*self.keys, key), value=self.get(dict, {}).get(key))

    @property
    def given(self) -> bool:
        return self.value is not None

    def get(self, kind: type[Value], default: Value | None = None) -> Value:
        """The value, which must be of this type, and must be there unless it has a default."""
        if self.value is None:
            return self.fail("is missing") if default is None else default
        if type(self.value) is not kind:
            self.fail(f"must be {_TYPE_NAMES[kind]}, not {self.value!r:.60}")
        return self.value

    def choice(self, choices: Collection[str], what: str) -> str:
        if (name := self.get(str)) not in choices:
            self.fail(f"there is no {what} {name!r}{suggestion(name, choices)}")
        return name

    def only(self, *allowed: str) -> Self:
        """Refuse a table with any other key, since a misspelt one would be silently ignored."""
        for key in self.get(dict):
            if key not in allowed:
                self[key].fail(f"unknown key{suggestion(key, allowed)}")
        return self

    def named(self) -> Iterator[tuple[str, Self]]:
        return ((key, self[key]) for key in self.get(dict, {}))

    def each(self) -> list[Self]:
        """The items of a list. A lone value stands for a list of one."""
        if not isinstance(self.value, list):
            return [self] if self.given else []
        return [replace(self, keys=(*self.keys, i), value=v) for i, v in enumerate(self.value)]

    def fail(self, cause: str) -> NoReturn:
        place = "".join(f"[{k + 1}]" if isinstance(k, int) else f".{k}" for k in self.keys)
        line = _line_of(self.document, self.keys if self.given else self.keys[:-1])
        file = f"{self.file}, line {line}" if line else self.file
        raise QwardenError(f"{file}: {place.removeprefix('.')}: {cause}")


def suggestion(name: str, choices: Collection[str]) -> str:
    """End a complaint with the likely meaning.

    >>> suggestion("server1", ["Server-1", "Switch-1"])
    "; did you mean 'Server-1'?"
    """
    folded = {choice.casefold(): str(choice) for choice in choices}
    if close := get_close_matches(name.casefold()[:100], folded, n=1):
        return f"; did you mean {folded[close[0]]!r}?"
    return f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 10 else ""


def _line_of(document: str, keys: tuple[str | int, ...]) -> int:
    """tomllib keeps no positions, so find the fewest lines that hold the value."""
    lines = document.split("\n")

    def holds(count: int) -> bool:
        for closing in ("", "]", "]}", "]}]"):  # the cut may fall inside a list
            with suppress(ValueError, LookupError):
                reduce(getitem, keys, tomllib.loads("\n".join([*lines[:count], closing])))  # type: ignore[arg-type]
                return True
        return False

    return bisect_left(range(len(lines)), True, key=holds)
