"""How numbers are written for people. `tidy()` keeps full precision."""

import math


def number(value: float, digits: int = 3) -> str:
    """`digits` decimals, or as many significant digits where decimals would hide the value."""
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value != 0 and not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{max(digits - 1, 0)}e}"
    if value != 0 and abs(value) < 10.0 ** (1 - digits):
        return f"{value:#.{digits}g}"
    return f"{value + 0.0:.{digits}f}"


def p_value(p: float) -> str:
    """Three decimals, or two significant digits under .001."""
    if math.isnan(p):
        return "NaN"
    if p < 1e-300:
        return "<1e-300"
    return f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def p_equals(p: float) -> str:
    """A p-value in a sentence: "p = 0.012"."""
    text = p_value(p)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def interval(low: float, high: float, digits: int = 3) -> str:
    return f"[{number(low, digits)}, {number(high, digits)}]"
