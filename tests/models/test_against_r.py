import pytest

from tests.reference.models import CASES, FROM_R, PRECISION, PUBLISHED, differences, misprints


def test_every_result_from_r_has_a_case():
    assert list(CASES) == list(FROM_R)


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_r(case):
    limit = PRECISION.get(case, 1e-6)
    assert {name: gap for name, gap in differences(case).items() if not gap < limit} == {}


@pytest.mark.parametrize("source", PUBLISHED)
def test_gives_the_published_digits(source):
    assert misprints(source) == []
