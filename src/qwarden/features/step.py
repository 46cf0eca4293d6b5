"""The contract of a preparation step.

To add one, write a frozen dataclass that extends `Step`, with a `fit` class method and `apply`.
Its fields are what it learnt, as JSON values or arrays; they go into the model file as they are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from qwarden.features.columns import Columns


class Step(ABC):
    kinds: ClassVar[dict[str, Callable[..., "Step"]]] = {}

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        Step.kinds[cls.__name__] = cls

    @abstractmethod
    def apply(self, columns: Columns) -> Columns:
        """Each row's result depends on that row alone."""


Fit = Callable[[Columns], Step]
