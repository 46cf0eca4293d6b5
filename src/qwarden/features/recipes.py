"""Named preparations. Each paper's is a short list of the shared steps."""

from dataclasses import dataclass, replace
from functools import partial

from qwarden.errors import QwardenError
from qwarden.features.encoding import PORTS, Bits, Hash, OneHot, Ordinal
from qwarden.features.scaling import Finite, Log, MinMax, Pca, Standard
from qwarden.features.selection import Drop
from qwarden.features.step import Fit


@dataclass(frozen=True)
class Recipe:
    steps: tuple[Fit, ...]
    also: tuple[str, ...] = ()  # identity columns to use as features, where the data has them
    portable: bool = True  # on the flow table, use what means the same on every network


# The "discrete" features of Yang's Table 5.9. NSL-KDD has none of them.
_YANG_COUNTS = ("fwd_packets", "bwd_packets", "fwd_payload_bytes", "fwd_packet_length_max")

_LOGARITHMS = (Finite.fit, Drop.fit_constant, Bits.fit_ports, Log.fit, OneHot.fit, Hash.fit)
_DEFAULT = Recipe((*_LOGARITHMS, partial(Standard.fit, reach=10)))
_RUENSUKONT = Recipe(
    (Finite.fit, Bits.fit_ports, Hash.fit, Drop.fit_constant, Drop.fit_correlated, MinMax.fit),
    also=PORTS,
)

RECIPES = {
    "default": _DEFAULT,
    "log": Recipe((*_LOGARITHMS, partial(MinMax.fit, saturates=False))),
    "ports": replace(_DEFAULT, also=("dst_port",)),
    "strict": replace(_DEFAULT, steps=(Drop.fit_leaking, *_DEFAULT.steps)),
    "yang": Recipe(
        (Finite.fit, partial(Bits.fit, names=_YANG_COUNTS), OneHot.fit, Hash.fit, MinMax.fit)
    ),
    "chen": Recipe((Finite.fit, OneHot.fit, Hash.fit, MinMax.fit)),
    "saghrouchni": Recipe((Finite.fit, Ordinal.fit, Standard.fit, partial(Pca.fit, variance=0.97))),
    "ruensukont": _RUENSUKONT,
    # Addresses give the label away. This one is for reproducing the paper, and for nothing else.
    "ruensukont-published": replace(_RUENSUKONT, also=(*PORTS, "src_ip", "dst_ip")),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise QwardenError(f"no preparation is called {name!r}; choose from {', '.join(RECIPES)}")
    return RECIPES[name]
