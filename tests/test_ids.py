from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nextplace
from nextplace.data.ids import id_type

BOTH = frozenset({"user", "place"})
ROWS = pd.DataFrame(
    {"user": [111, 5, 111, 20], "place": [7, 8, 9, 7], "time": [f"2024-05-0{d} 12:00" for d in "1234"]}
)


def numbered(rows=ROWS):
    return replace(nextplace.read(rows), integer_ids=BOTH)


@pytest.mark.parametrize("integers", [BOTH, frozenset()])
@pytest.mark.parametrize("id", [111, "111", 111.0, np.int32(111)])
def test_rows_are_picked_by_the_callers_id_in_either_type(integers, id):
    log = replace(numbered(), integer_ids=integers)
    for mask in (log.user == id, ~(log.user != id), log.user.isin({id}), np.isin(log.user, [id, "zed"])):
        assert log.select(mask).time.tolist() == log.time[[0, 2]].tolist()
    assert np.isin(log.user, [id], invert=True).tolist() == [False, True, False, True]
    assert id in log.user and (log.place == 7).sum() == 2 and not (log.user == "0111").any()


def test_a_table_has_ids_in_the_type_that_they_came_in():
    assert numbered().to_frame().merge(ROWS, on=["user", "place"]).shape[0] == 4
    assert replace(numbered(), integer_ids=frozenset()).to_frame().user.tolist() == ["111", "5", "111", "20"]
    assert numbered(ROWS.assign(place=np.uint64(2**64 - 1))).place.tolist() == [2**64 - 1] * 4


@pytest.mark.parametrize("ids", [["7", "007"], ["+7"], ["7", "a"], ["-1", str(2**63)], ["7", None], ["0x7"]])
def test_ids_that_integers_would_change_are_text(ids):
    assert id_type(np.array(ids, object)) is np.object_


def test_a_table_has_the_ends_of_stays():
    table = replace(numbered(), duration=np.array([60, -1, 0, 7200], np.int32)).to_frame()
    assert (table.end - table.time).dt.total_seconds().fillna(-1).tolist() == [60, -1, 0, 7200]
    assert "end" not in numbered().to_frame()
