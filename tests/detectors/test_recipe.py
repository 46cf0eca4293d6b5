import qwarden
from qwarden.detectors.warden import WardenSettings


def test_the_bundled_detector_records_every_setting():
    """Its study trains by them, and would take a new setting's default for one that is missing."""
    assert qwarden.load_model().training.settings.keys() == WardenSettings.declared().keys()
