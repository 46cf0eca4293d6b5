"""The same traffic as another network, or another sensor, would show it."""

import numpy as np

from qwarden.capture.packets import IPV4_HIGH, SECOND_NS, SYN, TCP
from qwarden.traffic.dice import Dice
from qwarden.traffic.traffic import UNLABELLED, Traffic, conversation_keys, merged

_SIDES = ("src", "dst")
_DOCUMENTATION_PREFIX = 0x20010DB8 << 32


def busiest_host(traffic: Traffic) -> int:
    """The lower half of the address that the most packets go to or come from."""
    ends = np.concatenate([traffic.packets[f"{side}_low"] for side in _SIDES])
    hosts, counts = np.unique(ends, return_counts=True)
    return int(hosts[counts.argmax()])


def renumbered(traffic: Traffic, old: int, new: int) -> Traffic:
    lows = {f"{side}_low": traffic.packets[f"{side}_low"] for side in _SIDES}
    moved = {name: np.where(low == old, np.uint64(new), low) for name, low in lows.items()}
    return traffic.changed(**moved)


def laid_into(dice: Dice, attack: Traffic, background: Traffic) -> Traffic:
    """An attack amid other traffic, starting at a busy moment."""
    wait_ns = dice.choice(background.packets["time_ns"]) - attack.packets["time_ns"][0]
    return merged([background, attack.delayed(wait_ns / SECOND_NS)])


def paced(traffic: Traffic, factor: float) -> Traffic:
    times = traffic.packets["time_ns"]
    return traffic.changed(time_ns=times[0] + ((times - times[0]) * factor).astype(np.int64))


def one_direction(traffic: Traffic, *, replies: bool) -> Traffic:
    """What a tap on one fibre sees: only those who spoke first, or only the others."""
    packets = traffic.packets
    keys = conversation_keys(packets)
    _, first, conversation = np.unique(keys, return_index=True, return_inverse=True)
    seen = traffic.where((packets["src_low"] != packets["src_low"][first][conversation]) == replies)
    # A victim's replies alone do not say who did what.
    return seen._replace(labels=np.where(replies & (seen.labels > 0), UNLABELLED, seen.labels))


def over_ipv6(traffic: Traffic) -> Traffic:
    packets = traffic.packets
    is_ipv4 = packets["src_high"] == IPV4_HIGH
    highs = {
        f"{side}_high": np.where(
            is_ipv4,
            packets[f"{side}_low"] & np.uint64(0xFFFF0000) | np.uint64(_DOCUMENTATION_PREFIX),
            packets[f"{side}_high"],
        )
        for side in _SIDES
    }
    return traffic.changed(ip_bytes=packets["ip_bytes"] + 20 * is_ipv4, **highs)


def with_tcp_options(traffic: Traffic, option_bytes: int) -> Traffic:
    packets = traffic.packets
    is_plain = (packets["protocol"] == TCP) & (packets["tcp_flags"] & SYN == 0)
    header_bytes = np.where(is_plain, 20 + option_bytes, packets["header_bytes"])
    ip_bytes = packets["ip_bytes"].astype(np.int64) + header_bytes - packets["header_bytes"]
    return traffic.changed(header_bytes=header_bytes, ip_bytes=ip_bytes)


def seen_elsewhere(dice: Dice, traffic: Traffic) -> Traffic:
    """A random choice of the changes above, and of a late start, loss or doubled packets."""
    traffic = paced(traffic, dice.scale(0.6, 1.6))
    if dice.chance(0.3):
        traffic = with_tcp_options(traffic, dice.pick([0, 12]))
    if dice.chance(0.08):
        traffic = over_ipv6(traffic)
    if dice.chance(0.3):
        traffic = one_direction(traffic, replies=dice.chance(0.3))
    if dice.chance(0.15):
        traffic = traffic.where(np.arange(len(traffic.packets) // 4, len(traffic.packets)))
    if dice.chance(0.15):
        traffic = traffic.where(dice.random(len(traffic.packets)) > dice.scale(0.01, 0.2))
    return merged([traffic, traffic.delayed(1e-6)]) if dice.chance(0.05) else traffic
