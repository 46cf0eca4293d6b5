"""The report of `qwarden paths list`: the network, with its hidden paths drawn on it."""

from qwarden.files import StrPath
from qwarden.paths.actions import Verb
from qwarden.paths.connections import Connection
from qwarden.paths.listing import Listing, sensors_see
from qwarden.paths.remedies import AddSensor
from qwarden.paths.sequences import HiddenPath, describe_step
from qwarden.reports import network_map
from qwarden.reports.page import write_page

_MOST_DRAWN = 30  # paths


def write_paths_report(path: StrPath, listing: Listing) -> None:
    network = listing.network
    drawn = listing.paths[:_MOST_DRAWN]
    connections = {one: "" for hidden in drawn for one in hidden.connections}
    write_page(
        path,
        "paths.html",
        listing=listing,
        network=network,
        new_sensors={one.link for one in listing.fix or () if isinstance(one, AddSensor)},
        overview=network_map.draw(network, connections),
        maps=[network_map.draw(network, _numbered(one)) for one in drawn],
        box_width=network_map.BOX_WIDTH,
        describe_step=describe_step,
        sensors_see=sensors_see,
    )


def _numbered(path: HiddenPath) -> dict[Connection, str]:
    """Each connection, with the steps that make it."""
    steps: dict[Connection, list[str]] = {}
    for number, step in enumerate(path.steps, 1):
        for action in step:
            if action.connection and action.verb != Verb.CLOSE:
                steps.setdefault(action.connection, []).append(str(number))
    return {connection: ", ".join(numbers) for connection, numbers in steps.items()}
