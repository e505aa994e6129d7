"""The kernels' table of sums, against a dictionary."""

from collections import Counter

import numpy as np
import pytest

from nextplace.util.sum_table import NO_SLOT, clear, find, slot_for, sum_table, used


@pytest.mark.parametrize(("codes", "slots"), [(1, 1), (5, 40), (40, 40), (1000, 7)])
def test_it_sums_by_code_in_order_of_arrival_when_full_and_after_clearing(codes, slots):
    random, table = np.random.default_rng(0), sum_table(codes, slots, 2)
    for distinct in (min(codes, slots), 0, 1, min(codes, slots)):
        arrivals = random.permutation(np.repeat(random.choice(codes, distinct, replace=False), 3)).tolist()
        expected = Counter()
        for amount, code in enumerate(arrivals):
            table.sums[1, slot_for(table, code)] += amount
            expected[code] += amount
        assert table.code[: used(table)].tolist() == list(expected)
        for code in range(codes):
            assert find(table, code) == (list(expected).index(code) if code in expected else NO_SLOT)
            assert table.sums[:, find(table, code)].tolist() == [0, expected[code]]
        clear(table)
