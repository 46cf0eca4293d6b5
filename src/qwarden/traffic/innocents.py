"""Simulated harmless hosts, above all the busy ones that look most like attacks.

Every function takes the host that it is about.
"""

from collections.abc import Callable
from ipaddress import IPv4Address

import numpy as np

from qwarden.capture.packets import ACK, ICMP, RST, UDP
from qwarden.features.portable import LOGIN_PORTS, TRACEROUTE_PORTS
from qwarden.traffic import names
from qwarden.traffic.calls import ECHO, Calls
from qwarden.traffic.dice import Dice, address
from qwarden.traffic.traffic import Traffic, merged

Innocent = Callable[[Dice, int], Traffic]

_GROUPS = {  # where hosts announce themselves, by port
    1900: "239.255.255.250",
    5353: "224.0.0.251",
    5355: "224.0.0.252",
    137: "255.255.255.255",
    67: "255.255.255.255",
    17500: "255.255.255.255",
}


def _web(dice: Dice, starts: np.ndarray, src: object, dst: object, port: object) -> Traffic:
    """Connections of every size, of which a few are opened in advance and never used."""
    count = len(starts)
    rounds = dice.scales(1, dice.pick([3, 8, 20]), count) * (dice.random(count) > 0.05)
    return Calls(dice, starts, src, dst, port).sessions(
        rounds,
        dice.scales(80, 1200, count),
        dice.scales(150, 500 + dice.pick([1000, 8000, 30_000]) / (1 + count / 500), count),
        think_s=dice.scales(0.003, 3, count),
        linger_s=dice.scales(0.001, dice.pick([0.1, 60]), count),
    )


def _failures(dice: Dice, starts: np.ndarray, src: object, dst: object, port: object) -> Traffic:
    calls = Calls(dice, starts, src, dst, port)
    return calls.probes(refused=dice.pick([0, 0.5, 1]), tries=dice.pick([1, 2, 3, 5]))


def _lookups(dice: Dice, starts: np.ndarray, src: object, dst: object) -> Traffic:
    pool = [names.ordinary_name(dice) for _ in range(min(len(starts), 150))]
    calls = Calls(dice, starts, src, dst, 53, dice.pick([None, None, dice.high_port()]))
    return calls.lookups([pool[place] for place in dice.integers(len(pool), size=len(starts))])


def browser(dice: Dice, host: int) -> Traffic:
    """Pages, each a burst of look-ups and connections; sometimes all through one proxy."""
    pages = dice.count(1, 25)
    sizes = dice.scales(3, 70, pages).astype(int)
    starts = np.repeat(dice.arrivals(pages, dice.scale(0.02, 0.3)), sizes)
    starts = starts + dice.exponential(dice.scale(0.3, 3), len(starts))
    sites = dice.popular(dice.public(dice.count(2, 150)), len(starts))
    ports = dice.choice([443, 443, 443, 80], len(starts))
    if dice.chance(0.15):
        return _web(dice, starts, host, dice.near(host), dice.pick([3128, 8080]))
    is_quic = dice.random(len(starts)) < dice.pick([0, 0.3])
    quic = Calls(dice, starts[is_quic], host, sites[is_quic], 443)
    return merged(
        [
            _lookups(dice, starts[::2], host, dice.somewhere(host)),
            _web(dice, starts[~is_quic] + 0.03, host, sites[~is_quic], ports[~is_quic]),
            quic.datagrams(dice.scales(4, 60, is_quic.sum()), 200, 1000, gap_s=0.01, spread=0.8),
            _failures(dice, starts[3::25], host, sites[3::25], 443),
        ]
    )


def gallery(dice: Dice, host: int) -> Traffic:
    """A heavy page, a map or a video: many requests on a few connections to one server."""
    count = dice.count(4, 12) * dice.pick([1, 1, 1, 2])
    starts = dice.exponential(dice.scale(0.1, 3), count) + 30 * (np.arange(count) >= 12)
    calls = Calls(dice, starts, host, dice.somewhere(host), dice.pick([80, 443]))
    sizes = dice.scale(200, 1500), dice.scale(300, 60_000)
    return calls.sessions(
        dice.scales(2, 80, count), *sizes, think_s=dice.scale(0.003, 0.5), linger_s=5
    )


def nat_gateway(dice: Dice, host: int) -> Traffic:
    """A whole office, or a crawler, behind one address."""
    count = dice.count(500, 6000)
    starts = dice.arrivals(count, dice.scale(5, 400))
    sites = dice.popular(dice.public(dice.count(300, 4000)), count)
    return merged(
        [
            _web(dice, starts, host, sites, dice.choice([443, 443, 80], count)),
            _failures(dice, starts[::20], host, sites[::-20], 443),
            _lookups(dice, starts[::2], host, dice.public()),
        ]
    )


def resolver(dice: Dice, host: int) -> Traffic:
    count = dice.count(200, 6000)
    starts = dice.arrivals(count, dice.scale(2, 500))
    clients = dice.popular(dice.near(host, dice.count(1, 500)), count)
    servers = dice.popular(dice.public(dice.count(1, 1000)), len(starts[::3]))
    return merged(
        [_lookups(dice, starts, clients, host), _lookups(dice, starts[::3], host, servers)]
    )


def popular_server(dice: Dice, host: int) -> Traffic:
    count = dice.count(200, 6000)
    starts, port = (
        dice.arrivals(count, dice.scale(2, 1000)),
        dice.pick([80, 443, 443, 25, 993, 445]),
    )
    crowd = max(count // dice.count(1, 12), 20)
    clients = dice.choice(dice.pick([dice.public(crowd), dice.near(host, crowd)]), count)
    if dice.chance(0.3):  # time, games, or logs that get no answer
        port, answered = dice.pick([(123, 1), (443, 1), (dice.high_port(), 1), (514, 0)])
        starts, src_port = starts if answered else starts * 20, dice.pick([None, port])
        calls = Calls(dice, starts, clients, host, port, src_port)
        return calls.datagrams(dice.scales(1, 6, count), 90, 120, answered=answered, spread=0.4)
    half_open = Calls(dice, starts[::30], dice.public(len(starts[::30])), host, port)
    return merged([_web(dice, starts, clients, host, port), half_open.probes(accepted=1)])


def application_server(dice: Dice, host: int) -> Traffic:
    """A connection to its database or back end for every request."""
    count, port = dice.count(50, 4000), dice.pick([3306, 5432, 6379, 389, 88, 9200, 8080, 80])
    per_s = dice.scale(0.3, 7 if port in (80, 8080) else 200)
    return _web(dice, dice.arrivals(count, per_s), host, dice.near(host), port)


def peer_to_peer(dice: Dice, host: int) -> Traffic:
    """Many strangers, on all kinds of ports, and many of them gone."""
    count, own_port = dice.count(30, 2000), dice.high_port()
    starts, peers = dice.paced(count, dice.scale(0.3, 100)), dice.public(count)
    usual = dice.pick([6881, 6346, 4662, 8333, own_port])
    ports = np.where(dice.random(count) < dice.random(), usual, dice.high_ports(count))
    alive, turns = dice.uniform(0.1, 0.9), dice.scales(1, 6, count)
    sizes = dice.scales(20, 200, count), dice.scales(20, 600, count)
    outgoing = Calls(dice, starts, host, peers, ports, own_port)
    incoming = Calls(dice, starts[::3], dice.public(len(starts[::3])), host, own_port, ports[::3])
    return merged(
        [
            outgoing.datagrams(
                turns, *sizes, gap_s=dice.scale(0.5, 30), answered=alive, spread=0.2
            ),
            incoming.datagrams(1, 100, 300, spread=0.4),
            _web(dice, starts[::7], host, peers[::7], ports[::7]),
            _failures(dice, starts[1::4], host, peers[1::4], ports[1::4]),
        ]
    )


def latency_survey(dice: Dice, host: int) -> Traffic:
    """A game, a VPN or a calling program looks for its nearest server."""
    count, protocol = dice.count(5, 200), dice.pick([UDP, UDP, ICMP])
    servers = np.concatenate([dice.near(int(site), 4) for site in dice.public(count)])
    servers = servers[:: dice.pick([1, 4])][:count]
    ends = ECHO if protocol == ICMP else (dice.pick([443, 3478, 123, dice.high_port()]), None)
    calls = Calls(dice, dice.paced(count, dice.scale(0.5, 500)), host, servers, *ends)
    size, answered = dice.scale(20, 1300), dice.uniform(0.7, 1)
    return calls.datagrams(dice.count(1, 5), size, size, answered=answered, protocol=protocol)


def monitor(dice: Dice, host: int) -> Traffic:
    """Polls devices on a timer, and nearly all of them answer."""
    devices, rounds = dice.near(host, dice.pick([1, dice.count(1, 200)])), dice.count(3, 400)
    rounds, period_s = max(min(rounds, 3000 // len(devices)), 2), dice.scale(0.2, 60)
    starts = np.repeat(dice.beats(rounds, period_s, 0.03), len(devices))
    starts = starts + np.resize(dice.uniform(0, period_s, len(devices)), len(starts))
    polled = np.resize(devices, len(starts))
    if dice.chance(0.4):
        protocol, ends = dice.pick([(ICMP, ECHO), (UDP, (161, None))])
        calls = Calls(dice, starts, host, polled, *ends)
        return calls.datagrams(1, 56, 90, answered=0.97, protocol=protocol)
    calls = Calls(dice, starts, host, polled, dice.pick([80, 80, 443, 502, 9100, dice.high_port()]))
    return calls.sessions(dice.count(1, 3), dice.scale(10, 500), dice.scale(10, 4000), spread=0.05)


def polling_device(dice: Dice, host: int) -> Traffic:
    """Asks its maker's cloud for news, its mailbox for mail, and the world for the time."""
    count = dice.count(2, 22)
    port = dice.pick([443, 443, 80, 110, 993, 995, dice.high_port()])
    starts = dice.beats(count, dice.scale(30, 300), 0.05)
    if port not in LOGIN_PORTS and dice.chance(0.5):  # or often, when there is something to say
        starts = dice.arrivals(dice.count(3, 60), dice.scale(0.03, 1))
    elif port not in LOGIN_PORTS and dice.chance(0.5):  # or eagerly for a while, as it waits
        starts = dice.beats(dice.count(30, 62), dice.scale(0.5, 15), dice.pick([0.02, 0.2]))
    cloud = Calls(dice, starts, host, dice.public(), port)
    ticks = dice.beats(dice.count(5, 200), dice.scale(1, 64), 0.02)
    servers = dice.choice(dice.public(dice.count(1, 8)), len(ticks))
    clock = Calls(dice, ticks, host, servers, dice.pick([123, 53, 3478]), dice.pick([None, 123]))
    return merged(
        [
            cloud.sessions(dice.count(1, 6), dice.scale(20, 900), dice.scale(40, 4000), spread=0.2),
            clock.datagrams(1, 48, 48, answered=dice.pick([0, 1, 1])),
        ]
    )


def heartbeat(dice: Dice, host: int) -> Traffic:
    """A timer that runs all day: announcements, time, name look-ups, or a check on a neighbour."""
    count, period_s = dice.count(60, 1000), dice.scale(1, 300)
    starts = np.repeat(dice.beats(count, period_s, dice.pick([0.001, 0.1])), dice.pick([1, 1, 2]))
    port, size = dice.pick(list(_GROUPS)), dice.scale(30, 500)
    announce = Calls(
        dice, starts, host, address(_GROUPS[port]), port, dice.pick([None, None, port])
    )
    ask = Calls(dice, starts, host, dice.somewhere(host), dice.pick([123, 53, 161, 3478]))
    ping = Calls(dice, starts * (1 + 130 / period_s), host, dice.somewhere(host), *ECHO)
    check = Calls(dice, starts, host, dice.near(host), dice.pick([80, 443, 3128, dice.high_port()]))
    plays: list[Callable[[], Traffic]] = [
        lambda: announce.datagrams(dice.count(1, 12), size, gap_s=0.1, answered=0),
        lambda: ask.datagrams(1, 48, 48 + size / 4, answered=dice.pick([0, 1, 1])),
        lambda: ping.datagrams(dice.count(1, 4), 56, 56, protocol=ICMP),
        lambda: check.sessions(dice.count(1, 3), size, dice.scale(30, 20_000), spread=0.05),
    ]
    return dice.pick(plays)()


def stranded_client(dice: Dice, host: int) -> Traffic:
    """Keeps trying a service that is down, or a network that is."""
    count = dice.count(3, 150)
    clusters = [dice.near(int(site), dice.count(1, 5)) for site in dice.public(dice.count(1, 10))]
    hosts = dice.choice(dice.pick([dice.near(host), np.concatenate(clusters)]), count)
    port = dice.pick([443, 443, 80, 445, dice.high_port()])
    return _failures(dice, dice.paced(count, dice.scale(0.05, 2)), host, hosts, port)


def discovery(dice: Dice, host: int) -> Traffic:
    """Calls to everyone nearby, and the answers, which come from reflectors' ports."""
    count, port = dice.count(3, 400), dice.pick(list(_GROUPS))
    neighbours = dice.near(host, dice.count(1, 60))
    starts, src_port = dice.paced(count, dice.scale(0.1, 20)), dice.pick([None, port])
    calls = Calls(
        dice, starts, dice.choice(neighbours, count), address(_GROUPS[port]), port, src_port
    )
    asking = dice.choice(dice.high_ports(dice.count(1, 60)), count)
    answers = Calls(dice, starts, dice.choice(neighbours, count), host, asking, src_port)
    return merged(
        [
            part.datagrams(dice.scales(1, 12, count), dice.scale(40, 500), gap_s=0.3, answered=0)
            for part in (calls, answers)
        ]
    )


def backup(dice: Dice, host: int) -> Traffic:
    """Large copies; FTP opens another port for every file."""
    count, server = dice.count(1, 200), dice.somewhere(host)
    ports = dice.pick([22, 445, 873, 443, dice.high_ports(count), dice.high_ports(count)])
    sizes = dice.permutation([60, dice.scale(1e6, 1e7) / count / 4]).tolist()
    calls = Calls(dice, dice.arrivals(count, dice.scale(0.1, 10)), host, server, ports)
    return calls.sessions(dice.count(1, 4), *sizes, spread=1)


def administrator(dice: Dice, host: int) -> Traffic:
    """A few logins, mistyped or long."""
    count, port = dice.count(1, 5), dice.pick([22, 22, 21, 23, dice.pick(LOGIN_PORTS)])
    calls = Calls(
        dice, dice.arrivals(count, dice.scale(0.005, 0.1)), host, dice.somewhere(host), port
    )
    opening = (1500, 2000) if port not in (21, 23) else None
    think_s, rounds = dice.scales(0.02, 3, count), dice.scales(3, 300, count)
    return calls.sessions(
        rounds, dice.scale(8, 80), dice.scale(30, 400), think_s=think_s, opening=opening
    )


def open_connections(dice: Dice, host: int) -> Traffic:
    """Chat, push and control connections, which say little for a long time."""
    count = dice.count(1, 30)
    servers = dice.choice(dice.pick([dice.near(host), dice.public(count)]), count)
    calls = Calls(dice, dice.uniform(0, 60, count), host, servers, dice.pick([443, 80, 1883, 502]))
    sizes, think_s = dice.scales(2, 300, 2), dice.scales(0.5, 45, count)
    return calls.sessions(dice.count(3, 60), *sizes, think_s=think_s, opening=(500, 2000))


def media(dice: Dice, host: int) -> Traffic:
    """Calls, streams and tunnels: quick, steady, and often one way."""
    count = dice.count(1, 12)
    ports = dice.pick([443, 4500, 1194, 5004, dice.high_ports(count), dice.high_ports(count)])
    peer = dice.pick([dice.somewhere(host), address("239.1.1.1")])
    ends = (host, peer) if IPv4Address(peer).is_multicast else dice.permutation([host, peer])
    src_port = dice.pick([None, None, 443, 4500])
    calls = Calls(dice, dice.uniform(0, 5, count), ends[0], ends[1], ports, src_port)
    packets, gap_s = dice.scales(50, 12_000 / count, count), 1 / dice.scales(5, 1200, count)
    sizes, answered = dice.scales(40, 1400, 2), dice.pick([0, 1])
    return calls.datagrams(
        packets, *sizes, gap_s=gap_s, answered=answered, spread=dice.pick([0, 0.4])
    )


def diagnostics(dice: Dice, host: int) -> Traffic:
    """Ping, traceroute, and the errors and stray packets that any host receives."""
    far, hops = dice.public(), dice.count(10, 90)
    starts = dice.paced(hops, dice.scale(1, 300))
    trace = Calls(dice, starts, host, far, TRACEROUTE_PORTS[0] + np.arange(hops))
    routers = dice.choice(dice.public(dice.count(1, 25)), hops)
    errors = Calls(dice, starts, routers, host, *dice.pick([(0, 11), (3, 3), (1, 3)]))
    ping = Calls(dice, np.zeros(1), host, far, *ECHO)
    size, gap_s = dice.pick([32, 56, 1472]), dice.pick([0.2, 1, 1])
    stale = Calls(dice, starts[:12], host, dice.choice(dice.public(4), len(starts[:12])), 443)
    return merged(
        [
            trace.datagrams(1, 32, answered=0),
            errors.datagrams(dice.count(1, 6), 60, answered=0, protocol=ICMP),
            ping.datagrams(dice.count(3, 500), size, size, gap_s=gap_s, protocol=ICMP),
            stale.stream(dice.pick([ACK, RST]), dice.count(1, 4), 1, side=dice.pick([0, 1])),
        ]
    )


INNOCENTS: tuple[Innocent, ...] = (
    *(browser, gallery, nat_gateway, resolver, popular_server, application_server, peer_to_peer),
    *(latency_survey, monitor, polling_device, heartbeat, stranded_client, discovery, backup),
    *(administrator, open_connections, media, diagnostics),
)
