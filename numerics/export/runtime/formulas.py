"""The types of what `emit` generates for each module, and the other files use."""

from collections.abc import Callable
from typing import Any

PARAMETERS: dict[str, float]
RANGES: dict[str, list[tuple[float, float]]]
CONDITIONS: str
CONSTANTS: dict[str, Any]
NUMBERS: dict[str, str]
VECTORS: int
TEACHER: str
TEACHER_FIELDS: int | None
HAS_TEACHER: bool
HAS_JUMPS: bool
GROWTH: float
POINTS: int
MOMENTS: dict[tuple[str, ...], Any]
FACTORS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]]

I2: Callable[..., Any]
I42: Callable[..., Any]
variance_map: Callable[..., Any]
_tangent_kernel: Callable[..., Any]
_g: Callable[..., Any]
_terms: Callable[..., Any]
_conditions: Callable[..., Any]
_kinks: Callable[..., Any]
_landmarks: Callable[..., Any]
_constants: Callable[..., Any]
_starts: Callable[..., Any]
_means: Callable[..., Any]
_label: Callable[..., Any]
_averages: Callable[..., Any]
_pmse: Callable[..., Any]
_rates: Callable[..., Any]
_on_sphere: Callable[..., Any]
