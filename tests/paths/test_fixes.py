from itertools import combinations

from support.networks import enterprise, monitoring, random_network

from qwarden.paths.connections import Connections
from qwarden.paths.description import load_network
from qwarden.paths.fixes import apply_all, smallest_fix
from qwarden.paths.network import Endpoint
from qwarden.paths.remedies import AddAlarm, AddSensor, Deny, Revoke
from qwarden.paths.search import Reach, SearchLimits, find_paths


def safe(network):
    return not Reach(Connections(network)).witnesses()


def test_one_sensor_exposes_the_papers_paths():
    (remedy,) = smallest_fix(network := load_network())
    assert isinstance(remedy, AddSensor)
    assert find_paths(remedy.apply(network)).paths == []


def test_a_safe_network_needs_nothing():
    assert smallest_fix(enterprise(monitoring("Switch-1", "Server-1"))) == []


def test_the_fix_covers_paths_that_were_not_listed():
    network = load_network("campus")
    assert safe(
        apply_all(smallest_fix(network, find_paths(network, SearchLimits(1)).paths), network)
    )


def test_everyday_traffic_is_not_alarmed_although_that_would_take_fewer_changes():
    fix = smallest_fix(enterprise(('to = "Server-1"', 'from = "Terminal-1"\nto = "Server-1"')))
    assert sorted(remedy.kind for remedy in fix) == ["alarm", "sensor"]
    assert all(remedy.source is None for remedy in fix if isinstance(remedy, AddAlarm))


def test_a_desktop_is_denied_before_an_assets_own_client_is():
    client = "rules = [", 'rules = [{ action = "allow", from = "Server-2", to = "Server-1" },'
    alarm = 'to = "Server-1"\n', 'to = "Server-1"\nexcept_from = "Server-2"\n'
    network = enterprise(client, alarm, ('changed_from = ["Server-4"]', ""))
    desktop = Endpoint("Server-2", "remote-desktop")
    assert smallest_fix(network) == [Deny("Firewall", "Terminal-1", desktop)]


def every_remedy(network):
    yield from map(AddSensor, network.links)
    between = Connections(network).between
    for name, device in network.devices.items():
        if len(device.changed_from) > 1:
            yield from (Revoke(name, admin) for admin in device.changed_from)
        for target in (Endpoint(name, service) for service in device.services):
            hops = [between(host, target) for host in network.hosts if host != name]
            everyday = [h.source for h in hops if not h.blocked_by and target.service != "console"]
            yield AddAlarm(target, frozenset(everyday))
            yield from (Deny(f, hop.source, target) for hop in hops for f in hop.route.firewalls)


def test_on_random_networks_the_fix_suffices_and_no_smaller_one_does():
    sizes = []
    for network in map(random_network, range(40)):
        fix = smallest_fix(network)
        assert safe(apply_all(fix, network))
        if 1 <= len(fix) <= 2 and not any(isinstance(r, AddAlarm) and r.source for r in fix):
            sizes.append(len(fix))
            smaller = combinations(every_remedy(network), len(fix) - 1)
            assert not any(safe(apply_all(remedies, network)) for remedies in smaller)
    assert sizes.count(2) >= 3
