"""How far two right results may lie apart, relative to their size."""

import re

SMALLEST_SCALE = 0.1
"""Results that are all smaller than this are compared as if they were this large: they may be differences."""
_TOLERANCES = (
    (re.compile(r"(?i)bfloat16|float8|\bbf16"), 5e-2),
    (re.compile(r"(?i)float16|\bfp16|\.half\b|MixedPrecision"), 1e-2),
)
_SINGLE = 1e-4


def tolerance(text: str) -> float:
    """For the coarsest type of number that a text names."""
    return next((tolerance for pattern, tolerance in _TOLERANCES if pattern.search(text)), _SINGLE)
