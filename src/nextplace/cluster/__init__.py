"""Spread independent jobs over a Ray cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from nextplace.util.jobs import runner


@contextmanager
def on_ray(address: str | None, device: str = "auto") -> Iterator[None]:
    """Within the block, `evaluate`, `reproduce`, `tune` and `predict_all` run their jobs on a cluster.

    `address` is HOST:PORT, or "local" for a private cluster on this machine. None changes nothing.
    Where the cluster has GPUs, each job gets one, unless `device` is "cpu".
    """
    if address is None:
        yield
        return
    from nextplace.cluster.connection import connected
    from nextplace.cluster.spreading import Spreader
    from nextplace.util.compiled import threads

    # The thread count can change a model's last digits, so each job gets as many as it would have here.
    with connected(address, threads()) as ray:
        token = runner.set(Spreader(ray, threads(), use_gpu=device != "cpu"))
        try:
            yield
        finally:
            runner.reset(token)
