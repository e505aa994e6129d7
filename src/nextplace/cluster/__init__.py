"""Spread independent jobs over a Ray cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from nextplace.util.jobs import runner


@contextmanager
def on_ray(address: str | None, device: str = "auto") -> Iterator[None]:
    """Within the block, `evaluate`, `reproduce`, `tune`, `predict_all` and work on shards run on a cluster.

    Args:
        address: The head node's HOST:PORT, or "local" for a private cluster on this machine. None changes
            nothing, so that one program can serve both ways.
        device: Where the cluster has GPUs, each job gets one, unless this is "cpu".

    Returns:
        A context manager. A local cluster ends with its block.

    Example:
        >>> import nextplace
        >>> log = nextplace.simulate(users=5, places=20, checkins=200)
        >>> with nextplace.on_ray(None):  # or "local"
        ...     result = nextplace.evaluate(log, "markov")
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
