"""Simulated attacks, each over the whole range that tools and attackers vary it in.

Every function takes the attacking host and its target. An attack from many hosts ignores the one,
and an attack on many the other.
"""

from collections.abc import Callable

import numpy as np

from qwarden.capture.packets import ACK, CWR, ECE, FIN, FIRST_FRAGMENT, ICMP, PSH, RST, SYN, URG
from qwarden.features.portable import LOGIN_PORTS, REFLECTOR_PORTS, WEB_PORTS
from qwarden.traffic import names
from qwarden.traffic.calls import ECHO, Calls
from qwarden.traffic.dice import Dice
from qwarden.traffic.traffic import Traffic

Attack = Callable[[Dice, int, int], Traffic]

_SCANNED_PORTS = (21, 22, 23, 25, 53, 80, 135, 139, 443, 445, 1433, 2323, 3389, 5555, 8080)


def _crowd(dice: Dice, attacker: int, count: int) -> np.ndarray:
    """The sources of a flood: one host, a botnet, or a forged address for every packet."""
    hosts = dice.pick([np.array([attacker]), dice.public(dice.count(2, 200)), dice.public(count)])
    return hosts if len(hosts) == count else dice.among(hosts, count)


def _web_port(dice: Dice) -> int:
    return dice.pick([80, 80, 80, 443, 443, dice.pick(WEB_PORTS), dice.high_port()])


def syn_flood(dice: Dice, attacker: int, target: int) -> Traffic:
    count, port = dice.count(300, 7000), dice.pick([_web_port(dice), dice.high_port(), 22, 53])
    if dice.chance(0.08):  # one packet, replayed
        calls = Calls(dice, np.zeros(1), attacker, target, port)
        return calls.stream(SYN, count, 1 / dice.scale(100, 50_000))
    sources = _crowd(dice, attacker, count)
    if dice.chance(0.12):  # complete handshakes that ask for nothing
        return Calls(dice, dice.paced(count, dice.scale(5, 2000)), sources, target, port).sessions(
            0
        )
    if dice.chance(0.25):  # at random ports; from one host, only its pace tells it from a scan
        starts = dice.paced(count, dice.scale(4000, 200_000))
        calls = Calls(dice, starts, sources, target, dice.integers(1, 65536, count))
        return calls.probes(refused=dice.pick([0, 0.3, 1]), tries=dice.pick([1, 2]))
    src_port = dice.pick([None, dice.integers(1, 65536, count), 1024 + np.arange(count)])
    calls = Calls(dice, dice.paced(count, dice.scale(15, 200_000)), sources, target, port, src_port)
    refused, accepted = dice.pick([(0, 0), (0, 0), (0, 1), (0, dice.random()), (1, 0)])
    flags, size = dice.pick([SYN, SYN, SYN | ECE | CWR]), dice.pick([0, 0, 0, dice.count(20, 1400)])
    return calls.probes(flags, refused=refused, accepted=accepted, size=size)


def udp_flood(dice: Dice, attacker: int, target: int) -> Traffic:
    size = dice.pick([0, dice.count(1, 1472), dice.count(400, 1472)])
    port = dice.pick([0, 53, 80, 443, int(dice.integers(1, 1024)), dice.high_port()])
    if dice.chance(0.3):  # a few sockets, sending as fast as they can
        count = dice.count(1, 20)
        calls = Calls(dice, dice.uniform(0, 1, count), _crowd(dice, attacker, count), target, port)
        gap_s = 1 / dice.scale(300 if port < 1024 and port != 443 else 3000, 100_000)
        return calls.datagrams(dice.count(4000, 30_000) / count, size, gap_s=gap_s, answered=0)
    count, per_s, ports = dice.count(500, 7000), dice.scale(200, 200_000), np.array(port)
    if dice.chance(0.3):
        per_s, ports = dice.scale(4000, 200_000), dice.integers(1, 65536, count)
    src_port = dice.pick([None, dice.integers(1, 65536, count), 1024 + np.arange(count)])
    if ports.ndim and size > 200 and dice.chance(0.5):  # too large to be probes
        per_s, src_port = dice.scale(300, 200_000), np.array(dice.high_port())
    sources = _crowd(dice, attacker, count)
    calls = Calls(dice, dice.paced(count, per_s), sources, target, ports, src_port)
    return calls.datagrams(dice.pick([1, 1, 1, 3]), size, gap_s=0.01, answered=0)


def icmp_flood(dice: Dice, attacker: int, target: int) -> Traffic:
    count, per_s = dice.count(600, 15_000), dice.scale(80, 200_000)
    message = dice.pick([ECHO, ECHO, ECHO, ECHO[::-1], (3, 3), (1, 3), (0, 11), (14, 13)])
    calls = Calls(dice, dice.paced(count, per_s), _crowd(dice, attacker, count), target, *message)
    size = dice.pick([0, 28, 56, dice.count(8, 1472), 1472])
    answered = dice.pick([0, dice.random(), 1]) * (message == ECHO)
    sent = calls.datagrams(1, size, size, answered=answered, protocol=ICMP)
    return sent.changed(fragment=FIRST_FRAGMENT) if size > 1000 else sent


def http_flood(dice: Dice, attacker: int, target: int) -> Traffic:
    request, response = dice.scale(20, 700), dice.pick([0, *dice.scales(150, 15_000, 5)])
    if dice.chance(0.35):  # request after request, on connections that stay open
        count, think_s = dice.count(18, 200), dice.scale(0.005, 0.2)
        calls = Calls(
            dice, dice.paced(count, dice.scale(3, 500)), attacker, target, _web_port(dice)
        )
        return calls.sessions(dice.count(30, 150), request, response, think_s=think_s, spread=0.05)
    count, per_s = dice.count(200, 3000), dice.scale(16, 3000)
    sources = dice.among(dice.pick([np.array([attacker]), dice.public(dice.count(2, 12))]), count)
    calls = Calls(dice, dice.paced(count, per_s), sources, target, _web_port(dice))
    return calls.sessions(dice.pick([1, 1, 2]), request, response, spread=0.1)


def reflection(dice: Dice, attacker: int, target: int) -> Traffic:
    """Answers to requests that were sent in the target's name: NTP, LDAP, TFTP and the rest."""
    count = dice.count(15, 6000)
    starts = dice.paced(count, count / dice.scale(0.02, 20))
    reflectors = dice.choice(dice.public(max(count // dice.pick([1, 1, 2, 5]), 15)), count)
    victim_port = dice.pick([80, 443, dice.high_port(), dice.high_ports(count)])
    each = dice.scales(1, max(dice.scale(300, 20_000) / count, 1.1), count)
    gap_s = dice.scale(0.0005, 2)
    if dice.chance(0.15):
        count = max(count, 300)
        starts, ports = dice.paced(count, dice.scale(100, 100_000)), dice.choice([80, 443], count)
        calls = Calls(dice, starts, target, dice.public(count), ports)
        return calls.stream(SYN | ACK, dice.pick([1, 1, 3]), 1, side=1)
    # A TFTP server answers from a port of its own choosing.
    service = dice.pick([*REFLECTOR_PORTS, 53, 53, 123, 123, 389, 1900])
    src_port = dice.high_ports(count) if service == 69 else service
    calls = Calls(dice, starts, reflectors, target, victim_port, src_port)
    size = dice.scale(250, 1472) if service in (53, 69, 123) else dice.scale(40, 1472)
    sent = calls.datagrams(each, size, gap_s=gap_s, answered=0, spread=dice.pick([0, 0.3]))
    return sent.changed(fragment=FIRST_FRAGMENT) if size > 1000 and dice.chance(0.7) else sent


def _probe(dice: Dice, calls: Calls, protocol: str, heard: float) -> Traffic:
    tries = dice.pick([1, 1, 1, 2, 2, 3])
    if protocol == "tcp":
        flags = dice.pick([SYN] * 8 + [ACK, ACK, FIN, 0, FIN | PSH | URG, FIN | ACK, RST])
        return calls.probes(
            flags, refused=heard, accepted=heard * dice.scale(0.001, 0.1), tries=tries
        )
    size, gap_s = dice.pick([0, 0, 8, 56, dice.count(1, 100)]), dice.scale(0.05, 3)
    if protocol == "udp":
        return calls.datagrams(tries, size, gap_s=gap_s, answered=heard * 0.05)
    return calls.datagrams(tries, size, size, gap_s=gap_s, answered=heard * 0.5, protocol=ICMP)


def port_scan(dice: Dice, attacker: int, target: int) -> Traffic:
    """Fast or slow, from one host or shared among many, on one host or on several."""
    ports = dice.count(15, 4000)
    targets = np.append(target, dice.near(target, dice.pick([0, 0, 0, 2, 4000 // ports])))[:40]
    known = np.concatenate([dice.permutation(1024) + 1, dice.permutation(9000) + 1025])
    anywhere = dice.permutation(65535) + 1
    mixed = dice.permutation(np.append(known[: ports // 3], known[1024:][:ports]))
    tried = np.repeat(dice.pick([np.sort(known), known, mixed, anywhere])[:ports], len(targets))
    count, sources = len(tried), np.array([attacker])
    if ports > 150 and dice.chance(0.15):
        sources = dice.public(dice.count(3, ports / 5))
    src_port = dice.pick(
        [None, dice.high_port(), dice.high_port() // 2 + dice.integers(2, size=count)]
    )
    fastest = 2500 if src_port is None or len(sources) > 1 else 50_000
    starts = dice.paced(count, dice.scale(max(0.07, count / 3000), fastest))
    calls = Calls(
        dice, starts, dice.choice(sources, count), np.resize(targets, count), tried, src_port
    )
    return _probe(dice, calls, dice.pick(["tcp", "tcp", "udp"]), dice.pick([0, 0, 0.1, 0.95]))


def host_sweep(dice: Dice, attacker: int, target: int) -> Traffic:
    """Along a network, or at random across the internet as a worm does."""
    count, protocol = dice.count(14, 4000), dice.pick(["tcp", "tcp", "icmp", "udp"])
    hosts = dice.near(dice.pick([attacker, target]), count)
    hosts, ports = dice.pick([hosts, np.sort(hosts)]), [dice.pick(_SCANNED_PORTS), dice.high_port()]
    if dice.chance(0.3):
        hosts, ports = dice.public(max(count, 80)), [dice.pick(_SCANNED_PORTS) for _ in range(2)]
    ports = ports[: dice.pick([1, 1, 2])] if protocol == "tcp" else [dice.pick(REFLECTOR_PORTS)]
    if protocol == "udp" and dice.chance(0.3):
        hosts, ports = dice.near(target, count), [dice.high_port()]
    hosts = np.repeat(hosts, len(ports))
    starts = dice.paced(
        len(hosts), dice.scale(max(0.1, count / 3000), dice.pick([3, 50_000, 50_000]))
    )
    ends = (np.resize(ports, len(hosts)), dice.pick([None, dice.high_port()]))
    calls = Calls(dice, starts, attacker, hosts, *(ECHO if protocol == "icmp" else ends))
    return _probe(dice, calls, protocol, dice.pick([0, 0, 0.05, 0.3]))


def brute_force(dice: Dice, attacker: int, target: int) -> Traffic:
    """Workers that each connect, guess a few passwords, and connect again."""
    count, workers = dice.count(6, 700), dice.pick([1, 1, 4, 4, 8, 16, 32])
    port = dice.pick([21, 21, 22, 22, 22, 23, dice.pick(LOGIN_PORTS)])
    is_encrypted = port not in (21, 23, 110, 143)
    rounds, think_s = (
        dice.count(2, 16) if is_encrypted else dice.count(2, 12),
        dice.scale(0.004, 1.5),
    )
    wave_s = max(rounds * think_s * dice.uniform(1, 1.5), dice.scale(0.1, 8))
    starts = np.concatenate([dice.beats(count, wave_s, 0.4) for _ in range(workers)])
    calls = Calls(dice, np.sort(starts)[:count], attacker, target, port)
    request, response = dice.scales(50, 130, 2) if is_encrypted else dice.scales(12, 55, 2)
    key_exchange = (dice.scale(500, 2500), dice.scale(900, 3500)) if is_encrypted else None
    return calls.sessions(
        rounds, request, response, think_s=think_s, spread=0.1, opening=key_exchange
    )


def slow_http(dice: Dice, attacker: int, target: int) -> Traffic:
    """Requests that are begun, and then kept open with a few bytes now and then."""
    count, gap_s = dice.count(6, 800), dice.scale(2, 20)
    is_read_slowly = count > 150 and dice.chance(0.3)
    starts = dice.paced(count, count / dice.scale(0.02, 20))
    return Calls(dice, starts, attacker, target, _web_port(dice)).sessions(
        dice.count(2, 14),
        dice.scale(6, 40),
        0,
        think_s=gap_s,
        spread=0.1,
        opening=(dice.scale(20, 500), dice.scale(100, 3000) * is_read_slowly),
        ending=dice.pick(["none", "none", "close", "server reset"]),
    )


def c2_beacon(dice: Dice, attacker: int, target: int) -> Traffic:
    """An infected host calls home on a timer."""
    period_s, count = dice.scale(0.7, 120), dice.count(100, 500)
    starts = dice.beats(count, period_s, dice.pick([0.01, 0.05, 0.2, 0.4]))
    home = dice.choice(dice.near(int(dice.public()[0]), dice.pick([1, 1, 1, 2])), count)
    calls = Calls(dice, starts, attacker, home, _web_port(dice))
    sizes = dice.scale(60, 900), dice.scale(40, 20_000)
    return calls.sessions(dice.pick([1, 1, 2, 3]), *sizes, spread=dice.pick([0.01, 0.1]))


def dns_tunnel(dice: Dice, attacker: int, target: int) -> Traffic:
    """Data in the names of queries, with shorter ones that poll for more in between."""
    count, under = dice.count(30, 1200), b"t." + names.domain(dice)
    alphabet = dice.pick([names.HEX, names.BASE32, names.BASE64, names.RAW])
    src_port = dice.pick([None, dice.high_port(), dice.high_port()])
    full = dice.count(90 if src_port is None else 40, 230)
    polling = 0 if src_port is None else dice.pick([0, 0.5, 0.85, 1])
    answer_bytes = dice.scale(20, 800)
    if polling == 1:  # a download: all the data is in the answers
        count, answer_bytes = dice.count(400, 1500), dice.scale(230, 1000)
    lengths = np.where(
        dice.random(count) < polling, dice.count(16, 40), dice.around(full, 0.1, count)
    )
    calls = Calls(dice, dice.paced(count, dice.scale(0.3, 200)), attacker, target, 53, src_port)
    asked = [names.encoded_name(dice, alphabet, int(length), under) for length in lengths]
    return calls.lookups(asked, answer_bytes)


ATTACKS: dict[str, Attack] = {
    attack.__name__: attack
    for attack in (
        *(syn_flood, udp_flood, icmp_flood, http_flood, reflection, port_scan, host_sweep),
        *(brute_force, slow_http, c2_beacon, dns_tunnel),
    )
}
