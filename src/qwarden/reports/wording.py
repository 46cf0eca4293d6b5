"""Numbers and incidents in few words, for the terminal and the report alike."""

from qwarden.incidents.case import DISTINCT
from qwarden.incidents.incident import Incident


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "flow"), counted(1200, "flow")
    ('1 flow', '1,200 flows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    """
    >>> size(512), size(1_540_000)
    ('512 B', '1.5 MB')
    """
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if count >= 10**power:
            return f"{count / 10**power:.1f} {unit}"
    return f"{count:.0f} B"


def span(seconds: float) -> str:
    """
    >>> span(0.25), span(42.4), span(600)
    ('0.25 s', '42 s', '10 min')
    """
    for length, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{round(seconds, 3):.2g} s"


def hosts(incident: Incident) -> str:
    if incident.src_ip is None:
        return ""
    ends = ((incident.src_ip, incident.sources), (incident.dst_ip, incident.targets))
    return " → ".join(f"{host}{_others(count)}" for host, count in ends)


def _others(count: int) -> str:
    if count >= DISTINCT["attacker"]:
        return f" and about {count:,} more"
    return f" and {count - 1:,} more" if count > 1 else ""


def extent(incident: Incident) -> str:
    parts = [counted(incident.flows, "flow")]
    if incident.ports > 1:
        parts.append(counted(incident.ports, "port"))
    if incident.packets:
        parts += [counted(incident.packets, "packet"), size(incident.bytes)]
    duration_s = incident.duration_s
    return ", ".join(parts) + ("" if duration_s is None else f" in {span(duration_s)}")
