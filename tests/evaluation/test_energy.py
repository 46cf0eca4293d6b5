import time

import pytest

from qwarden.evaluation.energy import WATTS_PER_BUSY_CORE, Meter


def zone(powercap, number, name, microjoules):
    folder = powercap / f"intel-rapl:{number}"
    folder.mkdir(exist_ok=True)
    (folder / "name").write_text(f"{name}\n")
    (folder / "max_energy_range_uj").write_text("9999999\n")
    (folder / "energy_uj").write_text(f"{microjoules}\n")


def test_sockets_add_up_across_a_wrap_and_their_parts_are_not_counted_again(tmp_path):
    zones = {"0": "package-0", "1": "package-1", "0:0": "core", "2": "psys"}
    for number, name in zones.items():
        zone(tmp_path, number, name, 9_000_000)
    with Meter(tmp_path) as meter:
        for number, name in zones.items():
            zone(tmp_path, number, name, 500_000)
    assert (meter.energy.joules, meter.energy.is_estimate) == (3.0, False)
    assert "measured" in str(meter.energy)


@pytest.mark.parametrize("counter", [None, 5, "unreadable"])
def test_without_a_counter_that_moves_it_is_called_an_estimate(tmp_path, counter):
    if counter:
        zone(tmp_path, "0", "package-0", counter)
    with Meter(tmp_path) as meter:
        until = time.process_time() + 0.05
        while time.process_time() < until:
            pass
    assert meter.energy.cpu_seconds >= 0.05
    assert meter.energy.joules == pytest.approx(
        meter.energy.cpu_seconds * WATTS_PER_BUSY_CORE, abs=0.01
    )
    assert meter.energy.is_estimate
    assert "estimated" in str(meter.energy)
