import numpy as np
import pytest

from lrstats.core.matrix import BlockMatrix, Layout, Slot
from lrstats.core.source import Keyed, Span, total
from tests.synthetic import assert_close

RNG = np.random.default_rng(0)
LAYOUT = Layout(
    9, np.array([0, 4]), (np.array([[-1, 1, 2, -1, 1, 2], [-1, -1, -1, 3, 3, 3]]), np.array([[5, 6, 7, 8]]))
)
CELLS, OTHER, X, Z = RNG.integers(6, size=50), RNG.integers(4, size=50), RNG.normal(size=50), RNG.normal(size=50)
MATRIX = BlockMatrix(LAYOUT, np.array([np.ones(50), X]), (Slot(CELLS), Slot(OTHER, Z)))
WRITTEN_OUT = np.array(
    [np.ones(50), CELLS % 3 == 1, CELLS % 3 == 2, CELLS > 2, X, *(Z * (k == OTHER) for k in range(4))]
)


def test_every_product_matches_the_matrix_written_out():
    vectors, values, square = RNG.normal(size=(3, 9)), RNG.normal(size=(2, 50)), np.cov(RNG.normal(size=(9, 20)))
    groups = RNG.integers(3, size=50)
    assert_close(MATRIX.to_array(), WRITTEN_OUT)
    assert_close(MATRIX.dot(vectors), vectors @ WRITTEN_OUT)
    assert_close(LAYOUT.vectors(MATRIX.sums(values)), values @ WRITTEN_OUT.T)
    assert_close(LAYOUT.square(MATRIX.gram(values[0])), WRITTEN_OUT * values[0] @ WRITTEN_OUT.T)
    assert_close(MATRIX.quadratic(LAYOUT.form(square)), np.diag(WRITTEN_OUT.T @ square @ WRITTEN_OUT))
    assert_close(MATRIX.sums_by(groups, 3, values[0]), np.eye(3)[groups].T * values[0] @ WRITTEN_OUT.T)
    assert_close(MATRIX.dot_by(groups, vectors), (vectors[groups] * WRITTEN_OUT.T).sum(axis=1))
    assert_close(MATRIX.beside(MATRIX).to_array(), np.vstack([WRITTEN_OUT] * 2))


def test_totals_merge_by_kind_and_leave_their_parts_alone():
    first = (np.ones(2), {"a": 1}, [1], Span(0, 1), Keyed(3, np.array([2]), np.ones((1, 1))), None)
    second = (np.ones(2), {"a": 2, "b": 1}, [2], Span(-1, 0), Keyed(3, None, np.ones((3, 1))), 5)
    array, counts, items, span, keyed, number = total([first, second])
    assert (array.tolist(), counts, items, span, number) == ([2, 2], {"a": 3, "b": 1}, [1, 2], Span(-1, 1), 5)
    assert keyed.full().ravel().tolist() == [1, 1, 2]
    assert (first[0].tolist(), first[1], first[2]) == ([1, 1], {"a": 1}, [1])


@pytest.mark.parametrize("shape", [(3, 9000), (20, 9000), (20, 40)])
@pytest.mark.parametrize("positive", [True, False])
def test_the_gram_matrix_is_the_same_for_every_shape(shape, positive):
    rng = np.random.default_rng(0)
    dense, weights = rng.normal(size=shape), rng.random(shape[1]) - 0.3 * (not positive)
    found = BlockMatrix(Layout(shape[0], np.arange(shape[0])), dense).gram(weights, positive=positive).dense
    np.testing.assert_allclose(found, np.einsum("ar,br,r->ab", dense, dense, weights), atol=1e-9)
