"""The command line and experiment files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixdyn.library import run, sweep

__all__ = ["run", "sweep"]


def __getattr__(name: str) -> Any:
    """Import the library on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'mixdyn' has no attribute {name!r}")
    from mixdyn import library

    return getattr(library, name)
