"""Where to draw a network's devices: a tree from left to right, with connections as arcs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from qwarden.paths.connections import Connection
from qwarden.paths.network import DeviceKind, Link, Network

BOX_WIDTH, _ROW, _GAP = 132, 32, 70
_TREE_WIDTH, _ARCS_WIDTH = 640, 400  # the first, unless the tree is too deep for it
_LABEL_LETTERS = 19
_MOST_UNFOLDED = 40  # beyond this, devices that no drawn connection touches are only counted


class Box(NamedTuple):
    name: str
    x: float
    y: float
    style: str
    note: str = ""

    @property
    def label(self) -> str:
        long = len(self.name) > _LABEL_LETTERS
        return self.name[: _LABEL_LETTERS - 1] + "…" if long else self.name


class Wire(NamedTuple):
    curve: str
    link: Link | None  # None ties a device to a box that only stands in for others


class Arc(NamedTuple):
    curve: str
    x: float  # of the label
    y: float
    label: str
    connection: Connection


@dataclass
class Map:
    width: float = 0
    height: float = 0
    boxes: list[Box] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    arcs: list[Arc] = field(default_factory=list)


def draw(network: Network, connections: Mapping[Connection, str]) -> Map:
    """The network with these connections on it, each under its label."""
    layout = _Layout(network, connections)
    for root in layout.roots:
        if layout.shown(root):
            layout.place(root, 0)
    drawing, placed = layout.map, layout.placed
    for link in network.links:
        if link.one in placed and link.other in placed:
            drawing.wires.append(Wire(_wire(placed[link.one], placed[link.other]), link))
    for connection, label in connections.items():
        start, end = (layout.leaves[name] for name in (connection.source, connection.target.device))
        drawing.arcs.append(_arc(start, end, drawing.height, label, connection))
    return drawing


class _Layout:
    def __init__(self, network: Network, connections: Mapping[Connection, str]) -> None:
        self.network, self.map = network, Map()
        self.placed: dict[str, Box] = {}
        self.leaves: dict[str, Box] = {}
        self._ends = {name for one in connections for name in (one.source, one.target.device)}
        self.roots, self._children = _spanning_forest(network)
        self._counts: dict[str, int] = {}
        self._touched: set[str] = set()
        heights: dict[str, int] = {}
        on_a_route = {name for one in connections for name in one.route.devices}
        on_a_route |= {asset.device for asset in network.protected} if not connections else set()
        for name, children in reversed(self._children.items()):
            self._counts[name] = 1 + sum(self._counts[child] for child in children)
            heights[name] = 1 + max((heights[child] for child in children), default=-1)
            if name in on_a_route or self._touched.intersection(children):
                self._touched.add(name)
        depth = max(*heights.values(), 1)
        self._column = max(_TREE_WIDTH // depth, BOX_WIDTH + _GAP)
        self._leaf_x = depth * self._column  # whatever a connection touches has a box here
        self.map.width = self._leaf_x + _ARCS_WIDTH

    def shown(self, name: str) -> bool:
        return len(self.network.devices) <= _MOST_UNFOLDED or name in self._touched

    def place(self, name: str, depth: int) -> Box:
        children, device = self._children[name], self.network.devices[name]
        is_asset = any(asset.device == name for asset in self.network.protected)
        style, note = "asset" if is_asset else device.kind.value, device.room or ""
        if not children:
            self.placed[name] = self.leaves[name] = self._leaf(name, style, note)
            return self.placed[name]
        below = [self.place(child, depth + 1) for child in children if self.shown(child)]
        stand_ins = []
        if folded := sum(self._counts[child] for child in children if not self.shown(child)):
            stand_ins.append(self._leaf(f"{folded:,} more", "folded"))
        if name in self._ends:
            self.leaves[name] = self._leaf(name, f"{style} folded", note)
            stand_ins.append(self.leaves[name])
        rows = [box.y for box in (*below, *stand_ins)]
        box = Box(name, depth * self._column, (rows[0] + rows[-1]) / 2, style, note)
        self.placed[name] = box
        self.map.boxes.append(box)
        self.map.wires += [Wire(_wire(box, stand_in), None) for stand_in in stand_ins]
        return box

    def _leaf(self, name: str, style: str, note: str = "") -> Box:
        self.map.boxes.append(
            box := Box(name, self._leaf_x, self.map.height + _ROW / 2, style, note)
        )
        self.map.height += _ROW
        return box


def _spanning_forest(network: Network) -> tuple[list[str], dict[str, list[str]]]:
    """Grown from the best-connected firewall. Parents come before their children."""
    neighbours: dict[str, list[str]] = {name: [] for name in network.devices}
    for one, other in network.links:
        neighbours[one].append(other)
        neighbours[other].append(one)

    def centrality(name: str) -> tuple[bool, int]:
        return network.devices[name].kind == DeviceKind.FIREWALL, len(neighbours[name])

    roots: list[str] = []
    children: dict[str, list[str]] = {}
    for root in sorted(neighbours, key=centrality, reverse=True):
        if root not in children:
            roots.append(root)
            children[root], frontier = [], [root]
            for name in frontier:
                children[name] = [other for other in neighbours[name] if other not in children]
                children |= {child: [] for child in children[name]}
                frontier += children[name]
    return roots, children


def _wire(one: Box, other: Box) -> str:
    left, right = sorted((one, other), key=lambda box: box.x)
    if left.x == right.x:
        return f"M{left.x} {left.y}Q{left.x - _ROW} {(left.y + right.y) / 2} {left.x} {right.y}"
    start = left.x + BOX_WIDTH
    bend = start + _GAP / 2  # at once, so as to pass behind no other box
    return f"M{start} {left.y}C{bend} {left.y} {bend} {right.y} {start + _GAP} {right.y}H{right.x}"


def _arc(source: Box, target: Box, height: float, label: str, connection: Connection) -> Arc:
    """Longer arcs swing wider. One leaves just below a box's middle, and arrives just above."""
    x, start, end = source.x + BOX_WIDTH + 2, source.y + 6, target.y - 6
    bulge = round(50 + 280 * abs(end - start) / height)
    curve = f"M{x} {start}C{x + bulge} {start} {x + bulge} {end} {x + 2} {end}"
    return Arc(curve, x + 0.75 * bulge, (start + end) / 2, label, connection)
