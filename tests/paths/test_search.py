from itertools import product

import pytest
from support.networks import enterprise, monitoring, random_network

from qwarden.paths.actions import Verb
from qwarden.paths.connections import Connections
from qwarden.paths.description import load_network
from qwarden.paths.network import Endpoint
from qwarden.paths.search import Reach, SearchLimits, find_paths
from qwarden.paths.sequences import describe_step

SECRET = Endpoint("Server-1", "security-information")
ALARM_ON_CHANGES = "[[alarms]]", '[[alarms]]\nto = "Firewall"\nservices = "management"\n[[alarms]]'


def test_finds_the_papers_four_steps():
    (first, second), cut = find_paths(load_network())
    rule = "Server-2 to security-information on Server-1"
    assert [describe_step(step) for step in first.steps] == [
        "From Terminal-2, open remote-desktop on Server-4",
        f"From Server-4, change Firewall to allow {rule}",
        "From Terminal-1, open remote-desktop on Server-2; "
        "from Server-2, read security-information on Server-1",
        "From Terminal-2, open remote-desktop on Server-4; "
        f"from Server-4, undo the change to Firewall for {rule}",
    ]
    assert second.chains[-1][-1].source == "Server-3"
    assert cut is None


def test_the_sensors_see_only_the_remote_desktops():
    path = find_paths(load_network()).paths[0]
    seen = {(action.event.source, action.event.device) for action in path.actions if action.event}
    assert seen == {("Terminal-2", "Server-4"), ("Terminal-1", "Server-2")}


def test_covering_changes_to_the_firewall_takes_both_a_sensor_and_a_rule():
    sensor = monitoring("Switch-2", "Firewall")
    assert len(find_paths(enterprise(sensor)).paths) == 2
    assert len(find_paths(enterprise(ALARM_ON_CHANGES)).paths) == 2
    assert find_paths(enterprise(sensor, ALARM_ON_CHANGES)) == ([], None)


def test_without_the_alarm_the_terminal_needs_no_stepping_stone():
    (path,) = find_paths(enterprise(('to = "Server-1"', 'to = "IPS"'))).paths
    assert [str(hop) for hop in path.chains[-1]] == [f"Terminal-1 to {SECRET}"]


def test_servers_that_share_a_plain_switch_need_no_change():
    paths = find_paths(enterprise(('uplink = "Firewall"', ""))).paths
    assert [[deed.verb for deed in path.deeds] for path in paths] == [[Verb.READ]] * 2


def test_a_desktop_on_the_asset_itself_is_a_way_in():
    desktop = '["security-information"]', '["security-information", "remote-desktop"]'
    alarm = 'to = "Server-1"', 'services = "security-information"'
    shortest = find_paths(enterprise(desktop, alarm)).paths[0]
    assert [hop.source for hop in shortest.chains[-1]] == ["Terminal-1", "Server-1"]


def test_a_locked_room_keeps_its_terminal_out_of_reach():
    locked = '"Management office" = {}', '"Management office" = { locked = true }'
    assert find_paths(enterprise(locked)).paths == []


def test_the_management_port_forwards_nothing():
    connections = Connections(load_network())
    assert connections.between("Server-4", SECRET) is None
    assert connections.between("Terminal-1", Endpoint("Server-4", "remote-desktop")) is None


def test_the_first_matching_rule_wins():
    deny = "rules = [", 'rules = [{ action = "deny", to = "Server-3" },'
    between = Connections(enterprise(deny)).between
    assert between("Terminal-1", Endpoint("Server-3", "web")).blocked_by == {"Firewall"}
    assert not between("Terminal-1", Endpoint("Server-2", "web")).blocked_by


@pytest.mark.parametrize(
    ("limits", "count", "cut"),
    [
        (SearchLimits(paths=3), 3, "only the 3 shortest"),
        (SearchLimits(length=4), 3, "more than 4 connections"),
    ],
)
def test_a_cut_list_says_so(limits, count, cut):
    found = find_paths(load_network("campus"), limits)
    assert [len(path.actions) for path in found.paths] == [13] * count
    assert cut in found.cut


def carry_out(network, path):
    """Follow a path action by action, insisting that each is permitted and raises no alarm."""
    between, opened, machines = Connections(network).between, set(), []
    for action in path.actions:
        if action.verb in (Verb.ENTER, Verb.SIT):
            assert len(machines) <= 1
            machines = [action.place.terminal]
        elif action.verb == Verb.CLOSE:
            machines.pop()
        else:
            hop = between(machines[-1], action.connection.target)
            assert hop.quiet
            assert {(firewall, hop) for firewall in hop.blocked_by} <= opened
            if action.verb == Verb.OPEN:
                machines.append(hop.target.device)
            elif action.verb != Verb.READ:
                assert hop.source in network.devices[hop.target.device].changed_from
                opened ^= {(hop.target.device, action.subject)}
    assert not opened


def reachable_by_brute_force(network):
    between, held = Connections(network).between, set(network.seats)
    services = [Endpoint(n, s) for n, device in network.devices.items() for s in device.services]
    for _, source, target in product(services, network.hosts, services):
        hop, admins = between(source, target), network.devices[target.device].changed_from
        permitted = source in held and (target.service != "console" or source in admins)
        if permitted and hop.quiet and hop.blocked_by <= held:
            held.add(target.device)
    return "vault" in held


def test_on_random_networks_every_path_works_and_none_is_missed():
    verdicts = []
    for network in [*map(random_network, range(150))]:
        paths, witnesses = find_paths(network).paths, Reach(Connections(network)).witnesses()
        for path in (*paths, *witnesses):
            carry_out(network, path)
        verdicts.append(reachable_by_brute_force(network))
        assert bool(paths) == bool(witnesses) == verdicts[-1]
    assert 20 < sum(verdicts) < 130


def test_the_campus_paths_work_and_some_change_both_firewalls():
    network = load_network("campus")
    paths = find_paths(network).paths
    for path in paths:
        carry_out(network, path)
    assert {len(path.chains) for path in paths} == {2, 3}
