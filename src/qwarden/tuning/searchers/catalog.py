"""The searchers by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import NamedTuple

from qwarden.errors import QwardenError
from qwarden.tuning.searchers.contract import Searcher


class Entry(NamedTuple):
    module: str
    function: str
    on_sample: bool = False  # by default it searches a sample, and then validates on all the rows


SEARCHERS = {
    "de": Entry("evolution", "evolve"),
    "hill": Entry("simple", "climb"),
    "bayes": Entry("bayes", "estimate"),
    "rl": Entry("simple", "walk", on_sample=True),
    "rl-q": Entry("agent", "learn", on_sample=True),
    "random": Entry("simple", "scatter"),
}


def entry_named(name: str) -> Entry:
    if name not in SEARCHERS:
        raise QwardenError(f"there is no search {name!r}; choose from {', '.join(SEARCHERS)}")
    return SEARCHERS[name]


def searcher_named(name: str) -> Searcher:
    entry = entry_named(name)
    searcher: Searcher = getattr(import_module(f"{__package__}.{entry.module}"), entry.function)
    return searcher
