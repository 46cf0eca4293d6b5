"""The model that is used when none is named."""

from functools import cache
from pathlib import Path

from qwarden.detectors.model import Model
from qwarden.files import StrPath

BUNDLED = Path(__file__).parent.parent / "detectors" / "bundled.qw"


def load_model(model: Model | StrPath | None = None) -> Model:
    """A model as it is, one read from its file, or else the bundled detector."""
    if isinstance(model, Model):
        return model
    return _bundled() if model is None else Model.load(model)


@cache
def _bundled() -> Model:
    return Model.load(BUNDLED)
