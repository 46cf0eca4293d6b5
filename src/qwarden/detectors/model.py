"""A trained detector with all that it needs to judge rows, and the one file that holds it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self, get_args

import numpy as np
import polars as pl

from qwarden.detectors.adapted import restore
from qwarden.detectors.archive import grouped, read_archive, within, write_archive
from qwarden.detectors.catalog import method_named
from qwarden.detectors.contract import Detector, Floats, Judgement, require
from qwarden.detectors.journal import Curves
from qwarden.detectors.packets.preparation import Headers
from qwarden.errors import QwardenError
from qwarden.executors import cores
from qwarden.features.preparation import Preparation
from qwarden.files import StrPath
from qwarden.tables.dataset import BENIGN, Level

UNKNOWN_NAME = "unknown"

_KIND, _VERSION = "model", 1
_BLOCK_ROWS = 32_768


class Profile(NamedTuple):
    """For each prepared feature: its range in training, and its quantiles over benign rows."""

    lowest: Floats
    q01: Floats
    q05: Floats
    median: Floats
    q95: Floats
    q99: Floats
    highest: Floats


@dataclass(frozen=True)
class Training:
    """How a model came about."""

    method: str
    settings: dict[str, Any]
    seed: int
    false_alarms: float | None  # the ceiling
    rows: dict[str, int]  # of each class
    labels: list[str]  # the finest that the rows had, so that evaluation can tell what is new
    seconds: float
    curves: Curves
    energy: dict[str, Any] | None = None  # the fields of `evaluation.energy.Energy`
    adaptations: int = 0  # to a site, since it was trained


@dataclass(frozen=True, eq=False)
class Model:
    detector: Detector
    preparation: Preparation
    classes: tuple[str, ...]  # benign first
    level: Level
    extractor: str  # the program whose features it was trained on
    profile: Profile
    training: Training

    @property
    def verdicts(self) -> tuple[str, ...]:
        """Names for a `Judgement`'s numbers; the last is also that of UNKNOWN, -1."""
        return (*self.classes, UNKNOWN_NAME)

    def check_extractor(self, extractor: str, name: str) -> None:
        """Refuse input that another program measured: like names do not mean like values."""
        if extractor != self.extractor:
            raise QwardenError(
                f"{name}: has {extractor} features, and the model was trained on {self.extractor} "
                "features; train one on input of this kind with `qwarden train`"
            )

    def prepare(self, frame: pl.DataFrame) -> Floats:
        """The matrix that the detector sees; its columns are `preparation.names`."""
        return self.preparation.transform(frame)

    def judge_matrix(self, x: Floats) -> Judgement:
        """Judge prepared rows, on the calling thread."""
        if self.detector.reads_packets and len(x):
            return self.detector.judge(x)
        if len(x) and (x.ndim != 2 or x.shape[1] != len(self.preparation.names)):
            raise QwardenError(f"expected rows of {len(self.preparation.names)} features")
        if not len(x):
            return Judgement(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))
        return self.detector.judge(np.ascontiguousarray(x, np.float32))

    def judgement(self, frame: pl.DataFrame) -> Judgement:
        """Prepare and judge, a block at a time, on every core."""
        if frame.height <= _BLOCK_ROWS:
            return self.judge_matrix(self.prepare(frame))
        with ThreadPoolExecutor(cores()) as pool:
            blocks = pool.map(self.judgement, frame.iter_slices(_BLOCK_ROWS))
            return Judgement(*map(np.concatenate, zip(*blocks, strict=True)))

    def named(self, judgement: Judgement) -> pl.DataFrame:
        names = pl.Series(self.verdicts)
        verdict, nearest, score = judgement
        return pl.DataFrame({"verdict": names[verdict], "nearest": names[nearest], "score": score})

    def judge(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`verdict`, `nearest` and `score` for each row. Labels in the frame play no part."""
        return self.named(self.judgement(frame))

    def summary(self) -> dict[str, Any]:
        """What `qwarden info` shows."""
        facts = {"classes": list(self.classes), "level": self.level, "extractor": self.extractor}
        training = {k: v for k, v in asdict(self.training).items() if k != "curves"}
        return facts | training | {"columns": list(self.preparation.inputs)}

    def save(self, path: StrPath) -> None:
        preparation, learnt = self.preparation.state()
        description = {
            "classes": self.classes,
            "level": self.level,
            "extractor": self.extractor,
            "preparation": preparation,
            "training": asdict(self.training),
        }
        arrays = grouped(
            detector=self.detector.arrays, preparation=learnt, profile=self.profile._asdict()
        )
        write_archive(path, _KIND, _VERSION, description, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        described, arrays = read_archive(path, _KIND, _VERSION)
        try:
            training = _training(described["training"])
            method = method_named(training.method)
            preparation = (Headers if method.reads_packets else Preparation).restore(
                described["preparation"], within(arrays, "preparation")
            )
            profile, features = Profile(**within(arrays, "profile")), len(preparation.names)
            classes = tuple(map(_text, described["classes"]))
            level, extractor = described["level"], _text(described["extractor"])
            require(len(classes) > 1 and classes[0] == BENIGN, "classes")
            require(level in get_args(Level), "level")
            is_read = set(preparation.columns) <= set(preparation.inputs)
            require(is_read or preparation.derivations, "a column is neither read nor derived")
            require(preparation.amounts in range(features + 1), "number of amounts")
            require(all(part.shape == (features,) for part in profile), "shape of the profile")
            require(all(np.isfinite(x).all() for x in arrays.values()), "a weight is not a number")
            detector = restore(method, within(arrays, "detector"), features, len(classes))
        except QwardenError as error:
            raise QwardenError(f"{path}: {error}") from None
        except (LookupError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise QwardenError(f"{path}: the model is damaged ({cause})") from None
        return cls(detector, preparation, classes, level, extractor, profile, training)


def _training(fields: dict[str, Any]) -> Training:
    """Checks what later commands compute with; the rest is only shown."""
    match training := Training(**fields):
        case Training(false_alarms=float() | int() | None, labels=list(), adaptations=int()):
            return replace(training, labels=list(map(_text, training.labels)))
    raise ValueError("record of its training")


def _text(value: object) -> str:
    """JSON can spell half of a character, which no output could hold."""
    return str(value).encode().decode()
