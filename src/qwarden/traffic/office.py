"""The demo's capture: ten minutes in a small office, during which five attacks take place."""

import numpy as np

from qwarden.traffic import innocents, names
from qwarden.traffic.calls import Calls
from qwarden.traffic.dice import Dice, address
from qwarden.traffic.traffic import Traffic, merged

_OPENS_AT_S = 1_767_258_000  # 2026-01-01 09:00 UTC
_LENGTH_S = 600
_DESKS = [address(f"10.0.0.{number}") for number in range(20, 44)]
_RESOLVER, _WEB_SERVER, _FILE_SERVER = map(address, ("10.0.0.2", "10.0.0.80", "10.0.0.5"))
_INTRUDER, _CONTROLLER = address("203.0.113.66"), address("198.51.100.23")


def office(seed: int = 0) -> Traffic:
    dice = Dice(seed)
    parts = [part.labelled("benign") for part in _working_day(dice)]
    parts += [attack.labelled(kind) for kind, attack in _attacks(dice).items()]
    day = merged(parts)
    return day.where(day.packets["time_ns"] < _LENGTH_S * 1e9).delayed(_OPENS_AT_S)


def _working_day(dice: Dice) -> list[Traffic]:
    visits = dice.arrivals(1500, 2.5)
    visitors = Calls(dice, visits, dice.choice(dice.public(400), len(visits)), _WEB_SERVER, 443)
    return [
        *(innocents.browser(dice, desk).delayed(dice.uniform(0, 450)) for desk in _DESKS),
        *(innocents.open_connections(dice, desk) for desk in _DESKS[:4]),
        visitors.sessions(dice.scales(1, 4, len(visits)), linger_s=2),
        innocents.backup(dice, _FILE_SERVER).delayed(200),
        innocents.discovery(dice, _DESKS[0]),
    ]


def _attacks(dice: Dice) -> dict[str, Traffic]:
    """An intruder scans the web server and guesses at its SSH; a desk calls home and leaks."""
    ports, infected = dice.permutation(1024) + 1, _DESKS[7]
    scan = Calls(dice, 60 + dice.arrivals(1024, 300), _INTRUDER, _WEB_SERVER, ports, 54321)
    guesses = Calls(dice, 110 + dice.arrivals(90, 0.8), _INTRUDER, _WEB_SERVER, 22)
    beacon = Calls(dice, 20 + dice.beats(190, 3, 0.05), infected, _CONTROLLER, 443)
    tunnel = Calls(dice, 330 + dice.arrivals(700, 6), infected, _RESOLVER, 53, np.array(40053))
    flood = Calls(dice, 490 + dice.arrivals(9000, 450), dice.public(9000), _WEB_SERVER, 80)
    leaked = [names.encoded_name(dice, names.BASE32, 150, b"t.updates.test") for _ in tunnel.all]
    return {
        "port_scan": scan.probes(refused=0.95, accepted=0.003),
        "brute_force": guesses.sessions(9, 80, 70, think_s=0.4, spread=0.1, opening=(1300, 1900)),
        "c2_beacon": beacon.sessions(2, 300, 600, spread=0.02, ending="close"),
        "dns_tunnel": tunnel.lookups(leaked),
        "syn_flood": flood.probes(accepted=0.3),
    }
