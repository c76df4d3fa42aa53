import math

import pytest

from lrstats.results.numbers import with_interval


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ((1.0000031, 1.0000007, 1.0000055), ("1.0000031", "[1.0000007, 1.0000055]")),
        ((-0.00639, -0.0441, 0.0313), ("-0.006", "[-0.044, 0.031]")),
        ((-0.0002, -0.012, 0.012), ("0.000", "[-0.012, 0.012]")),
        ((0.3, -0.0002, 0.6), ("0.300", "[-0.000200, 0.600]")),
        ((0.00031, 0.00012, 0.0005), ("0.000310", "[0.000120, 0.000500]")),
        ((0.0, 0.0, 0.41), ("0.000", "[0.000, 0.410]")),
        ((math.inf, 2.0, math.inf), ("inf", "[2.000, inf]")),
        ((0.5, math.nan, math.nan), ("0.500", "")),
    ],
)
def test_an_estimate_is_as_fine_as_its_interval_warrants(values, cells):
    assert with_interval(*values) == cells
