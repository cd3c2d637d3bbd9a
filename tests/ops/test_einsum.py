"""Einsum and Det."""

import numpy as np
import pytest
from harness import REFUSALS, check, normal, run


def check_einsum(equation, operands, tolerance=2e-5):
    wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in operands]
    exact = np.einsum(equation, *wide)
    options = {"rtol": tolerance, "atol": tolerance * max(1, np.abs(exact).max(initial=0))}
    expected = [exact.astype(operands[0].dtype)]
    check("Einsum", operands, {"equation": equation}, expected=expected, **options)


@pytest.mark.parametrize("seed", range(12))
def test_drawn_equations(seed):
    rng = np.random.default_rng(seed)
    for dtype in [np.float32] * 6 + [np.float64, np.int32, np.int64, np.uint8]:
        sizes = dict(zip("abcdZ", rng.choice([1, 2, 3, 5, 9], 5).tolist(), strict=True))
        terms = ["".join(rng.choice([*sizes], rng.integers(5))) for _ in range(rng.integers(1, 5))]
        equation = ",".join(terms)
        if rng.integers(4):
            used = rng.permutation(sorted(set("".join(terms))))
            equation += "->" + "".join(used[: rng.integers(len(used) + 1)])
        operands = [rng.integers(-4, 5, [sizes[c] for c in term]).astype(dtype) for term in terms]
        check_einsum(equation, operands, tolerance=0)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 33, 40), (2, 3, 50, 40)]),
        ("bqhd,bkhd->bhqk", [(2, 33, 3, 40), (2, 50, 3, 40)]),
        ("bhqk,bkhd->bqhd", [(2, 3, 33, 50), (2, 50, 3, 40)]),
        ("ij,j->i", [(700, 301), (301,)]),
        ("i,ij->j", [(301,), (301, 700)]),
        ("bi,bi->b", [(900, 77), (900, 77)]),
        ("i,j->ji", [(90,), (77,)]),
        ("ij,kl,jk->il", [(30, 31), (33, 34), (31, 33)]),
        ("...ij, ...jk -> ...ik", [(4, 1, 2, 3), (5, 3, 2)]),
        ("i...j,j...", [(2, 4, 5, 3), (3, 5)]),
        ("...ii->i...", [(2, 4, 4)]),
        ("ij,ij->i", [(3, 1), (1, 4)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        ("ij,jk", [(0, 2), (2, 3)]),
    ],
)
def test_equations_of_each_kind(equation, shapes):
    rng = np.random.default_rng(1)
    check_einsum(equation, [normal(rng, *shape) for shape in shapes])
    check_einsum(equation, [normal(rng, *shape, dtype=np.float64) for shape in shapes], 1e-13)
    check_einsum(equation, [normal(rng, *shape, dtype=np.float16) for shape in shapes], 1e-3)


def test_an_ellipsis_that_the_output_lacks_is_summed():
    x = normal(np.random.default_rng(2), 2, 3, 4)
    check("Einsum", [x], {"equation": "...i->i"}, expected=[x.sum((0, 1))])


def test_int64_products_stay_exact():
    a, b = np.array([[2**40 + 1, 3]]), np.array([[2**20 + 1], [1]])
    check("Einsum", [a, b], {"equation": "ij,jk"}, expected=[a @ b])


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("ij,jk", [(2, 3)], "one term for each of the 1 inputs"),
        ("ij", [(2, 3), (3, 2)], "one term for each of the 2 inputs"),
        ("i1", [(2, 3)], "only letters"),
        ("...i...", [(2, 3)], "one ellipsis"),
        ("ij->k", [(2, 3)], "'k' is repeated, or is in no input"),
        ("ij->ii", [(2, 3)], "'i' is repeated"),
        ("ij->i->j", [(2, 3)], "one term"),
        ("abcdefghijklm", [(2, 3)], "more than 12 letters"),
        ("ijk", [(2, 3)], "must have rank 3"),
        ("ij,jk", [(2, 3), (4, 2)], "axis 0 to one of size 3"),
        ("ii", [(1, 3)], "axis 1 to one of size 1"),
        ("abcdefg,hijklmn", [(1,) * 7] * 2, "rank of 14"),
    ],
)
def test_bad_equations_are_named(equation, shapes, message):
    with pytest.raises(REFUSALS, match=f"tested.*{message}"):
        run("Einsum", [np.zeros(shape, np.float32) for shape in shapes], {"equation": equation})


@pytest.mark.parametrize("shape", [(1, 1), (0, 0), (0, 3, 3), (2, 3, 4, 4), (400, 9, 9), (30, 30)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_determinants(shape, dtype):
    x = normal(np.random.default_rng(3), *shape, dtype=dtype)
    check("Det", [x], expected=[np.linalg.det(x.astype(np.float64)).astype(dtype)])


def test_determinants_that_need_pivots_or_have_none():
    x = np.array([[[0, 1], [2, 0]], [[0, 1], [0, 2]], [[1, 2], [2, 4]], [[0, 1], [np.nan, 1]]])
    check("Det", [x], expected=[np.array([-2, 0, 0, np.nan])])


def test_determinant_needs_square_matrices():
    with pytest.raises(REFUSALS, match=r"square, but the shape is \[2,3\]"):
        run("Det", [np.zeros((2, 3), np.float32)])
