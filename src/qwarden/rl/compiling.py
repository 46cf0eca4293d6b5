"""How training loops are compiled, and where the machine code is kept."""

from typing import Any

import jax
import platformdirs

# For loops whose steps take microseconds: do not copy a replay buffer, or wake threads, for each.
SMALL_STEPS: dict[str, Any] = {
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


def keep_compiled_code() -> None:
    """Let later runs skip compiling, unless the user has chosen a folder or this one is barred."""
    folder = platformdirs.user_cache_path("qwarden") / "jax"
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
    except OSError:
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
