"""What a searcher is: a generator that yields batches of points, and is sent their scores.

It may propose a point again, at no cost. Given the same random numbers and scores it must propose
the same points, because a search resumes by replaying its record.
"""

from collections.abc import Callable, Generator, Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from qwarden.tuning.space import Point, Space

Proposals = Generator[list[Point], list[float], None]


class Pace(NamedTuple):
    """None leaves it to the searcher. Neither depends on the workers, so neither do results."""

    batch: int | None = None  # points proposed together
    iterations: int | None = None

    def turns(self) -> Iterable[int]:
        return count() if self.iterations is None else range(self.iterations)


Searcher = Callable[[Space, np.random.Generator, Pace], Proposals]
