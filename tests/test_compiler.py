"""Kernels give what their Python would, though numba's compiler is changed for them."""

import gc
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from nextplace.util import kernel_cache
from nextplace.util.compiled import kernel, subroutine


class Table(NamedTuple):
    values: np.ndarray
    scale: float


class Work(NamedTuple):
    count: int
    first: Table
    second: Table


@pytest.fixture(autouse=True)
def _always_compiled(monkeypatch):
    monkeypatch.setattr(kernel_cache, "_folders", list)


@subroutine
def add(table, at, amount=1.0):
    table.values[at] += amount * table.scale
    return table.values[at]


@subroutine
def add_to_both(work, at):
    return add(work.first, at) + add(work.second, amount=3.0, at=at)


def run(work):
    totals = np.zeros(work.count)
    for at in range(work.count):
        totals[at] = add_to_both(work, at) + add(Table(totals, at / 2), 0)
    return totals, work.first.values


def test_nested_tuples_defaults_and_shared_arrays_work_as_in_python():
    def work():
        shared = np.arange(4.0)
        return Work(3, Table(shared, 2.0), Table(shared, 0.5))

    resolve, compiled, given = numba.types.Function.get_call_type, kernel(run), work()
    references = sys.getrefcount(given.first.values)
    np.testing.assert_equal(compiled(given), run(work()))
    references -= sys.getrefcount(given.first.values)
    assert references == 0
    assert gc.isenabled()
    assert numba.types.Function.get_call_type is resolve


def test_only_the_kernel_becomes_machine_code():
    @subroutine
    def double(x):
        return 2 * x

    @kernel
    def quadruple(x):
        return double(double(x))

    assert quadruple(3) == 12
    engine = quadruple.targetctx.codegen()._engine
    assert not [name for name in engine._defined_symbols if "6double" in name and "NumbaEnv" not in name]


def test_an_address_cannot_outlive_its_tuple():
    @subroutine
    def same(table):
        return table

    with pytest.raises(numba.TypingError, match="same may not return a named tuple"):
        kernel(lambda values: same(Table(values, 1.0)).scale)(np.zeros(1))
