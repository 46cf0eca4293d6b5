"""How qwarden's Numba kernels are compiled, and where the machine code is kept."""

import logging
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any  # one element of a structured array, which a kernel gets by reference

# Widens a record's unsigned field, so that sums with it are ordinary signed integers.
signed = cast(Callable[[Any], int], np.int64)

_ROOT = Path(__file__).parent
_SHARED_PACKAGES = ("capture", "flows")
# Without the runtime, kernels cannot allocate, and passing an array costs no reference count.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INTERNAL: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and allocates nothing."""
    return _cached(function)


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""
    return cast(Function, numba.njit(**_OPTIONS, **_INTERNAL, forceinline=True)(function))


def outlined(function: Function) -> Function:
    """The same for a large function with several callers, which is slow to compile inlined."""
    return cast(Function, numba.njit(**_OPTIONS, **_INTERNAL)(function))


_FunctionCache: Any = caching.FunctionCache


class _Cache(_FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import its whole compiler, and SciPy: a third of a small scan."""
        with self._guard_against_spurious_io_errors():
            if compiled := self._load_overload(sig, target_context):
                return compiled
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            super().save_overload(sig, data)


@cache
def _announce_compiling() -> None:
    if sys.stderr.isatty():
        logging.getLogger(__name__).info("compiling for this machine; later runs start at once")


def _cached(function: Function, **options: Any) -> Function:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    config: Any = numba.config
    configured = config.CACHE_DIR
    home = Path(configured or platformdirs.user_cache_dir("qwarden"))
    config.CACHE_DIR = str(home / code_stamp(Path(function.__code__.co_filename).parent))
    with suppress(RuntimeError):  # nowhere is writable, so every run compiles
        compiled._cache = _Cache(function)
    config.CACHE_DIR = configured
    return cast(Function, compiled)


@cache
def code_stamp(package: Path) -> str:
    """Name a version of the code. Numba would miss a change in a file that a kernel calls into."""
    folders = sorted({package, *(_ROOT / name for name in _SHARED_PACKAGES)})
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))
    config: Any = numba.config
    return f"{zlib.crc32(b''.join(sources)):08x}{'-checked' if config.BOUNDSCHECK else ''}"
