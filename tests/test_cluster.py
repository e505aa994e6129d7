"""Grids on Ray."""

import inspect
import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest

from nextplace import NextplaceError
from nextplace.cluster import internals
from nextplace.cluster.connection import _knock
from nextplace.util.writing import write_parts


@pytest.mark.skipif(find_spec("ray") is None, reason="needs the ray extra")
def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path):
    script = Path(__file__).with_name("two_workers.py")
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, script, tmp_path], env=environment, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == ""


def test_a_wrong_address_is_refused_at_once():
    with pytest.raises(NextplaceError, match="HOST:PORT"):
        _knock("cluster")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(NextplaceError, match="No Ray cluster answers"):
            _knock(f"127.0.0.1:{closed.getsockname()[1]}")


def test_parts_appear_whole_or_not_at_all(tmp_path):
    def interrupted():
        yield pd.DataFrame({"rank": [1]})
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_parts(interrupted(), tmp_path / "next.parquet")
    assert not list(tmp_path.iterdir())
    with pytest.raises(NextplaceError, match="Give a new name"):
        write_parts([], tmp_path)


def test_the_private_names_of_ray_are_still_there():
    ray = pytest.importorskip("ray")
    before = [resolve_name(name) for name in internals.REPLACED]
    with internals.silenced():
        assert [resolve_name(name) for name in internals.REPLACED] == list(internals.REPLACED.values())
    assert [resolve_name(name) for name in internals.REPLACED] == before
    assert callable(ray._raylet.Config.initialize)
    assert callable(ray._raylet.AuthenticationTokenLoader.instance().reset_cache)
    assert f'"{internals.FOLDER_OPTION}"' in inspect.getsource(ray.init)
