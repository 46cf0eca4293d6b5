"""Reading a network description. docs/paths.md gives the format."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib.resources import files
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

from qwarden.errors import QwardenError
from qwarden.files import Input, StrPath
from qwarden.paths.document import Entry, suggestion
from qwarden.paths.network import (
    HOSTS,
    Device,
    DeviceKind,
    Endpoint,
    Link,
    Network,
    Pattern,
    Rule,
    Service,
    ServiceKind,
)

BUILT_IN = ("enterprise", "campus")
MAX_DEVICES = 1_000
MAX_BYTES = 2 * 2**20

_SECTIONS = ("name", "rooms", "services", "devices", "links", "alarms", "protected", "baseline")
_PATTERN_KEYS = ("from", "except_from", "to", "services")
_DEVICE_KEYS = ("kind", "room", "addresses", "services")
_EXTRA_KEYS = {DeviceKind.SWITCH: ("uplink",), DeviceKind.FIREWALL: ("rules", "changed_from")}


def built_in_description(name: str) -> str:
    if name not in BUILT_IN:
        raise QwardenError(f"there is no built-in network {name!r}{suggestion(name, BUILT_IN)}")
    return (files("qwarden.paths") / "networks" / f"{name}.toml").read_text(encoding="utf-8")


def load_network(source: StrPath | Network = "enterprise") -> Network:
    """Read a description from a file, or take the built-in one of that name."""
    if isinstance(source, Network):
        return source
    if str(source) in BUILT_IN and not Path(source).is_file():
        return parse_network(built_in_description(str(source)), str(source))
    file = Input(source)
    with file.open() as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise QwardenError(f"{file.name}: a description may be {MAX_BYTES >> 20} MiB at most")
    try:
        return parse_network(content.decode("utf-8-sig"), file.name)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise QwardenError(f"{file.name}, line {line}: not UTF-8, as TOML must be") from None


def parse_network(text: str, file: str = "network") -> Network:
    root = Entry.parse(file, text).only(*_SECTIONS)
    names = _Names(*(root[section].get(dict) for section in ("rooms", "services", "devices")))
    if len(names.devices) > MAX_DEVICES:
        root["devices"].fail(f"{len(names.devices):,} devices, and the limit is {MAX_DEVICES:,}")
    services = {name: _service(entry) for name, entry in root["services"].named()}
    devices = {name: _device(entry, names, services) for name, entry in root["devices"].named()}
    links = _links(root["links"], devices)
    baseline = root["baseline"].only("trigger") if root["baseline"].given else root["baseline"]
    network = Network(
        name=root["name"].get(str, "") or Path(file).stem,
        rooms=tuple(names.rooms),
        locked=frozenset(
            name for name, room in root["rooms"].named() if _flag(room.only("locked"), "locked")
        ),
        services=services,
        devices=devices,
        links=tuple(links),
        monitored=frozenset(link for link, entry in links.items() if _flag(entry, "monitored")),
        out_of_band=frozenset(link for link, entry in links.items() if _flag(entry, "out_of_band")),
        alarms=tuple(names.pattern(entry.only(*_PATTERN_KEYS)) for entry in root["alarms"].each()),
        protected=(),
        trigger=_matching_or_any(baseline["trigger"], devices, "device"),
    )
    _check_wiring(network, root["devices"])
    _check_addresses(network, root["devices"])
    return replace(network, protected=_protected(root["protected"], network))


@dataclass(frozen=True)
class _Names:
    rooms: Collection[str]
    services: Collection[str]
    devices: Collection[str]

    def pattern(self, entry: Entry) -> Pattern:
        return Pattern(
            sources=_matching_or_any(entry["from"], self.devices, "device"),
            targets=_matching_or_any(entry["to"], self.devices, "device"),
            services=_matching_or_any(entry["services"], self.services, "service"),
            exempt=_matching(entry["except_from"], self.devices, "device"),
        )


def _matching(entry: Entry, names: Collection[str], what: str) -> frozenset[str]:
    """The names that a list gives, where `*`, `?` and `[...]` are wildcards."""
    found: set[str] = set()
    for item in entry.each():
        wanted = item.get(str)
        matches = [wanted] if wanted in names else [n for n in names if fnmatchcase(n, wanted)]
        found.update(matches or [item.choice(names, what)])
    return frozenset(found)


def _matching_or_any(entry: Entry, names: Collection[str], what: str) -> frozenset[str] | None:
    if entry.value == []:
        entry.fail("is empty; name at least one, or leave the key out to mean any")
    return _matching(entry, names, what) or None


def _flag(entry: Entry, key: str) -> bool:
    return entry[key].get(bool, False)


def _service(entry: Entry) -> Service:
    ports = entry.only("kind", "ports")["ports"].each()
    for port in ports:
        if not 0 < port.get(int) < 2**16:
            port.fail(f"a port is between 1 and 65535, not {port.value}")
    kind = ServiceKind(entry["kind"].choice(list(ServiceKind), "kind of service"))
    return Service(kind, tuple(port.value for port in ports))


def _device(entry: Entry, names: _Names, services: dict[str, Service]) -> Device:
    if not entry["kind"].given:  # perhaps misspelt, which is the better thing to say
        entry.only(*_DEVICE_KEYS, *(key for keys in _EXTRA_KEYS.values() for key in keys))
    kind = DeviceKind(entry["kind"].choice(list(DeviceKind), "kind of device"))
    entry.only(*_DEVICE_KEYS, *_EXTRA_KEYS.get(kind, ()))
    offered = {item.choice(services, "service"): item for item in entry["services"].each()}
    for name, item in offered.items():
        if services[name].kind == ServiceKind.DESKTOP and kind not in HOSTS:
            item.fail(f"only a terminal or a server can offer a remote desktop, not a {kind}")
    changers = _matching(entry["changed_from"], names.devices, "device")
    if changers and all(services[name].kind != ServiceKind.MANAGEMENT for name in offered):
        entry["changed_from"].fail("the firewall offers no service of the kind 'management'")
    room, uplink = entry["room"], entry["uplink"]
    return Device(
        kind=kind,
        room=room.choice(names.rooms, "room") if room.given or kind == "terminal" else None,
        addresses=tuple(_address(item) for item in entry["addresses"].each()),
        services=tuple(offered),
        uplink=uplink.choice(names.devices, "device") if uplink.given else None,
        rules=tuple(_rule(item, names) for item in entry["rules"].each()),
        changed_from=tuple(sorted(changers)),
    )


def _address(entry: Entry) -> IPv4Network | IPv6Network:
    try:
        return ip_network(entry.get(str).strip())
    except ValueError:
        entry.fail(f"{entry.value!r} is neither an address nor a range such as 10.0.1.0/24")


def _rule(entry: Entry, names: _Names) -> Rule:
    action = entry.only("action", *_PATTERN_KEYS)["action"].choice(("allow", "deny"), "action")
    return Rule(action == "allow", names.pattern(entry))


def _links(section: Entry, devices: dict[str, Device]) -> dict[Link, Entry]:
    links: dict[Link, Entry] = {}
    for entry in section.each():
        between = entry.only("between", "monitored", "out_of_band")["between"]
        ends = [end.choice(devices, "device") for end in between.each()]
        if len(ends) != 2 or ends[0] == ends[1]:
            between.fail("must name two different devices")
        if Link(*ends) in links or Link(*reversed(ends)) in links:
            between.fail("these two devices are linked already")
        firewalls = [end for end in ends if devices[end].kind == DeviceKind.FIREWALL]
        if _flag(entry, "out_of_band") and len(firewalls) != 1:
            entry["out_of_band"].fail("marks a management port, so one end must be a firewall")
        links[Link(*ends)] = entry
    return links


def _protected(section: Entry, network: Network) -> tuple[Endpoint, ...]:
    assets: list[Endpoint] = []
    for entry in section.each():
        name = entry.only("device", "service")["device"].choice(network.devices, "device")
        if name in network.seats:
            entry["device"].fail(f"anyone can sit at {name}; lock its room, or protect a server")
        offered = network.devices[name].services
        assets.append(Endpoint(name, entry["service"].choice(offered, f"service on {name} named")))
    if not assets:
        section.fail("nothing is protected, so there is nothing to look for")
    return tuple(dict.fromkeys(assets))


def _check_wiring(network: Network, section: Entry) -> None:
    """Refuse the slips that would hide paths, and so make a network look safe."""
    if not network.seats:
        section.fail("there is no terminal in an unlocked room, so no user could do anything")
    linked, hosts = {end for link in network.links for end in link}, set(network.hosts)
    for name, device in network.devices.items():
        if name not in linked and device.kind != DeviceKind.SENSOR:
            section[name].fail("no link leads to this device")
        if (up := device.uplink) and not {Link(name, up), Link(up, name)} & set(network.links):
            section[name]["uplink"].fail(f"{name} has no link to {up}")
        if others := [changer for changer in device.changed_from if changer not in hosts]:
            section[name]["changed_from"].fail(f"{others[0]} is neither a terminal nor a server")


def _check_addresses(network: Network, section: Entry) -> None:
    owners: dict[IPv4Network | IPv6Network, str] = {}
    for name, device in network.devices.items():
        for address in device.addresses:
            if (owner := owners.setdefault(address, name)) != name:
                section[name]["addresses"].fail(f"{address} belongs to {owner} already")
