"""How a watch is doing, for a person and for Prometheus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields

from qwarden.errors import QwardenError

_GAUGES = ("open_flows", "lag_seconds")


@dataclass(frozen=True)
class Status:
    packets: int = 0
    drops: int = 0  # by the kernel, before we saw them
    flows: int = 0  # finished
    open_flows: int = 0
    flows_closed_early: int = 0
    incidents: int = 0
    lag_seconds: float = 0.0

    def __str__(self) -> str:
        return (
            f"{self.packets:,} packets, {self.drops:,} dropped, {self.open_flows:,} flows open, "
            f"{self.flows:,} finished, {self.incidents:,} incidents, lag {self.lag_seconds:.1f} s"
        )


@contextmanager
def serving_metrics(address: str, status: Callable[[], Status]) -> Iterator[None]:
    """`address` is a port, which only this machine can reach, or HOST:PORT."""
    from prometheus_client import CollectorRegistry, start_http_server
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
    from prometheus_client.registry import Collector

    class Current(Collector):
        def collect(self) -> Iterator[Metric]:
            now = status()
            for name in (field.name for field in fields(Status)):
                family = GaugeMetricFamily if name in _GAUGES else CounterMetricFamily
                yield family(f"qwarden_{name}", name.replace("_", " "), getattr(now, name))

    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and int(port) < 65536):
        raise QwardenError(f"metrics need a port, or HOST:PORT, not {address!r}")
    registry = CollectorRegistry()
    registry.register(Current())
    try:
        server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    except OSError as error:
        raise QwardenError(f"cannot serve metrics at {address}: {error.strerror}") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
