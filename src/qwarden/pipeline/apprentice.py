"""Learning on the job: `watch` adapts its model to recent traffic, on a thread of its own."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.pipeline.adapt import adapt, check_adaptable, earlier_replay
from qwarden.pipeline.survey import survey_columns
from qwarden.pipeline.unlabelled import Reservoir

log = logging.getLogger(__name__)

_RECENT_FLOWS = 50_000


class Apprentice:
    """Saves each adapted model to `checkpoint`. An update that is refused changes nothing."""

    def __init__(
        self, model: Model, read_from: StrPath | None, checkpoint: StrPath, every_s: float
    ) -> None:
        check_adaptable(model)
        self.columns = survey_columns(model)
        self._model, self._replay = model, earlier_replay(model, read_from)
        self._checkpoint, self._every_s = checkpoint, every_s
        self._recent, self._flows, self._since = Reservoir(_RECENT_FLOWS), 0, time.monotonic()
        self._thread = ThreadPoolExecutor(1)
        self._lesson: Future[None] | None = None

    def see(self, finished: pl.DataFrame) -> Model:
        """Take in finished flows. Gives the latest model."""
        if len(finished):
            self._recent.add(finished)
            self._flows += len(finished)
        if self._lesson and self._lesson.done():
            self._lesson.result()
            self._lesson = None
        if not self._lesson and time.monotonic() - self._since > self._every_s:
            self._begin_lesson()
        return self._model

    def finish(self, *, learn_the_rest: bool) -> None:
        if learn_the_rest:
            self._begin_lesson()
        self._thread.shutdown()
        if self._lesson:
            self._lesson.result()

    def _begin_lesson(self) -> None:
        if self._flows:
            self._lesson = self._thread.submit(self._learn, self._recent.rows())
            self._recent, self._flows, self._since = Reservoir(_RECENT_FLOWS), 0, time.monotonic()

    def _learn(self, flows: pl.DataFrame) -> None:
        try:
            result = adapt(flows, model=self._model, replay=self._replay)
            result.save(self._checkpoint)
        except (QwardenError, OSError) as error:
            log.warning(f"the model stays as it is: {error}")
            return
        self._model, self._replay = result.model, result.replay
        log.info(f"adapted, and wrote {self._checkpoint}. {' '.join(result.changes.sentences())}")
