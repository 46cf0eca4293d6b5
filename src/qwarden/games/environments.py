"""The games as Gymnasium environments, for other people's agents. Importing this registers them.

>>> game = gymnasium.make(FLOWS, features=np.eye(2), labels=[0, 1], miss_cost=5)
>>> flow, _ = game.reset(seed=0)
>>> game.step(int(flow.argmax()))[1]
1.0
"""

from collections.abc import Collection
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from qwarden.errors import QwardenError
from qwarden.games.flows import payoffs
from qwarden.images.layout import SIDE
from qwarden.images.sessions import Images
from qwarden.rl.layers import Array

FLOWS, SESSIONS = "qwarden/Flows-v0", "qwarden/Sessions-v0"

Step = tuple[Array, float, bool, bool, dict[str, Any]]


class _NamingGame(gymnasium.Env[Array, Any]):
    """An action names a class, of which 0 is benign. A step's `info` has the true one."""

    def __init__(self, labels: ArrayLike, examples: int, **costs: float) -> None:
        self._labels = np.asarray(labels)
        is_numbered = self._labels.dtype.kind in "iu" and (self._labels >= 0).all()
        if not (examples and is_numbered and self._labels.shape == (examples,)):
            raise QwardenError(f"expected a class number for each of {examples:,} examples")
        classes = max(int(self._labels.max()) + 1, 2)
        self._payoffs = payoffs(classes, **costs)
        self.action_space = spaces.Discrete(classes)

    def _settle(self, example: int, action: Any) -> tuple[float, dict[str, Any]]:
        label = int(self._labels[example])
        return float(self._payoffs[label, action]), {"label": label}


class Flows(_NamingGame):
    """An episode is `steps` rows of `features`, dealt at random."""

    def __init__(
        self, features: ArrayLike, labels: ArrayLike, steps: int = 512, **costs: float
    ) -> None:
        self._features, self._steps = np.asarray(features, np.float32), steps
        super().__init__(labels, len(self._features), **costs)
        self.observation_space = spaces.Box(
            float(self._features.min()), float(self._features.max()), self._features.shape[1:]
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._left = self._steps
        return self._deal(), {}

    def step(self, action: Any) -> Step:
        reward, info = self._settle(self._row, action)
        self._left -= 1
        return self._deal(), reward, self._left <= 0, False, info

    def _deal(self) -> Array:
        self._row = int(self.np_random.integers(len(self._features)))
        return self._features[self._row].copy()


class Sessions(_NamingGame):
    """An episode is the images, [54, 54, 1] of bytes, of a random entry of a `headers` column."""

    def __init__(
        self,
        headers: Collection[bytes],
        labels: ArrayLike,
        masked: bool = True,
        one_way: bool = False,
        **costs: float,
    ) -> None:
        super().__init__(labels, len(headers), **costs)
        self._images = images = Images.of(headers, masked=masked, one_way=one_way)
        self._tops = np.cumsum(images.heights) - images.heights
        self._firsts = np.flatnonzero(np.roll(images.is_last, 1))
        self.observation_space = spaces.Box(0, 255, (SIDE, SIDE, 1), np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._image = int(self.np_random.choice(self._firsts))
        return self._pixels(), {}

    def step(self, action: Any) -> Step:
        reward, info = self._settle(self._images.sessions[self._image], action)
        is_over = bool(self._images.is_last[self._image])
        self._image += not is_over
        return self._pixels(), reward, is_over, False, info

    def _pixels(self) -> Array:
        pixels, height = np.zeros((SIDE, SIDE, 1), np.uint8), self._images.heights[self._image]
        pixels[:height, :, 0] = self._images.rows[self._tops[self._image] :][:height]
        return pixels


gymnasium.register(FLOWS, f"{__name__}:{Flows.__name__}")
gymnasium.register(SESSIONS, f"{__name__}:{Sessions.__name__}")
