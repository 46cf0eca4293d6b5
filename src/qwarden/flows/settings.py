"""How packets are grouped into flows."""

from dataclasses import dataclass

from qwarden.errors import QwardenError

_LONGEST_TIMEOUT_S = 1e7
_MOST_FLOWS = 1 << 28


@dataclass(frozen=True)
class FlowSettings:
    idle_s: float = 120.0  # silence that ends a flow
    tcp_idle_s: float = 600.0  # the same for a TCP connection that is open and has carried data
    active_s: float = 1800.0  # age at which a flow goes on in a new row
    max_flows: int = 1_000_000  # open at once; past it, the oldest is closed early
    dedupe: bool = False  # drop a mirror port's second copy of a packet

    def __post_init__(self) -> None:
        for name in ("idle_s", "tcp_idle_s", "active_s"):
            if not 0 < getattr(self, name) <= _LONGEST_TIMEOUT_S:
                raise QwardenError(
                    f"{name} must be above 0 and at most {_LONGEST_TIMEOUT_S:,.0f} seconds, "
                    f"not {getattr(self, name)}"
                )
        if not 1 <= self.max_flows <= _MOST_FLOWS:
            raise QwardenError(f"max_flows must be from 1 to {_MOST_FLOWS:,}, not {self.max_flows}")
