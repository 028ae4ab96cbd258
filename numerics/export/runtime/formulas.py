"""The types of what `emit` generates for each module, and the other files use."""

from collections.abc import Callable
from typing import Any

PARAMETERS: dict[str, float]
CONDITIONS: str
HAS_TEACHER: bool
HAS_JUMPS: bool
GROWTH: float
MESH: list[float]
MOMENTS: dict[tuple[str, ...], Any]
FACTORS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]]

I2: Callable[..., Any]
_conditions: Callable[..., Any]
_landmarks: Callable[..., Any]
_order_parameters: Callable[..., Any]
_averages: Callable[..., Any]
_pmse: Callable[..., Any]
_rates: Callable[..., Any]
