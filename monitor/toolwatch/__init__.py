"""toolwatch catches lost, duplicated and deleted tool calls in AI agents.

PYTEST_DONT_REWRITE: `toolwatch run -- pytest` imports this package before pytest can, which would warn.
"""

import gc
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolwatch_detectors.findings import Finding

    from .api import asgi_app, effect, instrument
    from .monitor import Monitor

__version__ = "0.1.0"
__all__ = ["Finding", "Monitor", "asgi_app", "effect", "instrument"]

# Loaded on first use: `toolwatch run` imports this package into every Python process under its command.
_HOMES = {"Finding": "toolwatch_detectors.findings", "Monitor": "toolwatch.monitor"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    collecting = gc.isenabled()
    gc.disable()  # an import leaves little garbage, yet can set off a pass over the framework's whole heap
    try:
        value = globals()[name] = getattr(importlib.import_module(_HOMES.get(name, "toolwatch.api")), name)
    finally:
        if collecting:
            gc.enable()
    return value
