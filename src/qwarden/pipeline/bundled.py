"""The model that is used when none is named."""

from functools import cache
from pathlib import Path

from qwarden.detectors.model import Model
from qwarden.files import StrPath

BUNDLED = Path(__file__).parent.parent / "detectors" / "bundled.qw"


def load_model(model: Model | StrPath | None = None) -> Model:
    """A model as it is, or one read from its file. None or "bundled" is the bundled detector."""
    if isinstance(model, Model):
        return model
    return _bundled() if model is None or names_bundled(model) else Model.load(model)


def names_bundled(path: StrPath) -> bool:
    """A file of that name comes first."""
    return str(path) == BUNDLED.stem and not Path(path).exists()


@cache
def _bundled() -> Model:
    return Model.load(BUNDLED)
