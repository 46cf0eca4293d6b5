"""Scenes: real or simulated attacks amid real or simulated harmless traffic."""

from qwarden.traffic import vary
from qwarden.traffic.attacks import ATTACKS
from qwarden.traffic.dice import Dice, address
from qwarden.traffic.innocents import INNOCENTS
from qwarden.traffic.traffic import KINDS, Traffic, merged

_PRIVATE_NETWORKS = tuple(map(address, ("10.0.0.0", "172.16.0.0", "192.168.0.0")))


def _host(dice: Dice) -> int:
    inside = (
        dice.pick(_PRIVATE_NETWORKS) + 256 * int(dice.integers(256)) + int(dice.integers(1, 255))
    )
    return inside if dice.chance(0.7) else int(dice.public()[0])


def _background(dice: Dice, host: int) -> Traffic:
    actors = [dice.pick(INNOCENTS)(dice, host) for _ in range(dice.pick([1, 1, 2, 3]))]
    return merged(actors).labelled("benign")


def _attack(dice: Dice, kind: str, host: int) -> Traffic:
    """By `host`, or on it."""
    other = dice.somewhere(host)
    attacker, target = (host, other) if dice.chance(0.5) or kind == "c2_beacon" else (other, host)
    attack = ATTACKS[kind](dice, attacker, target).labelled(kind)
    if kind.endswith("flood") and dice.chance(0.2):  # as cover for another's work
        covered = dice.pick(["port_scan", "port_scan", "brute_force"])
        quiet = ATTACKS[covered](dice, int(dice.public()[0]), target).labelled(covered)
        return vary.laid_into(dice, attack, quiet)
    if dice.chance(0.8):
        return attack
    scouting = dice.pick(["port_scan", "port_scan", "host_sweep"])  # which colours what follows
    before = ATTACKS[scouting](dice, attacker, target).labelled(scouting)
    return merged(
        [before, attack.delayed(before.packets["time_ns"][-1] / 1e9 + dice.scale(3, 300))]
    )


def simulated_scene(dice: Dice) -> Traffic:
    host = _host(dice)
    if dice.chance(0.45):
        return vary.seen_elsewhere(dice, _background(dice, host))
    scene = _attack(dice, dice.pick(KINDS[1:]), host)
    if dice.chance(0.5):
        scene = vary.laid_into(dice, scene, _background(dice, host))
    return vary.seen_elsewhere(dice, scene)


def variation(dice: Dice, real: Traffic) -> Traffic:
    """A capture as it might have been elsewhere: an attack amid work, or work amid an attack."""
    host = vary.busiest_host(real)
    is_ipv4 = host >> 32 == 0  # as all simulated hosts are
    if is_ipv4 and dice.chance(0.6):
        if (real.labels > 0).any():
            real = vary.laid_into(dice, real, _background(dice, host))
        elif len(real.packets) > 500:
            real = vary.laid_into(dice, _attack(dice, dice.pick(KINDS[1:]), host), real)
    return vary.seen_elsewhere(dice, real)
