"""Start or join a Ray cluster without a word to anyone else."""

import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil

from nextplace.cluster import internals
from nextplace.errors import NextplaceError, require

CONNECT_SECONDS = 5


@contextmanager
def connected(address: str, threads: int) -> Iterator[Any]:
    """The `ray` module, connected for the length of the block."""
    with ExitStack() as stack:
        ray = stack.enter_context(quiet_ray())
        if ray.is_initialized():
            raise NextplaceError(
                "Ray is already connected. Call ray.shutdown(), and give on_ray the address."
            )
        if address == "local":
            options = stack.enter_context(private_cluster(ray))
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
            options |= {"num_cpus": max(cores or 1, threads)}
        else:
            _knock(address)
            options = {}
        stack.callback(ray.shutdown)
        try:
            ray.init(
                address,
                runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
                log_to_driver=False,
                logging_level=logging.ERROR,
                **options,
            )
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            raise NextplaceError(f"Cannot use Ray at {address}: {error}") from error
        yield ray


@contextmanager
def quiet_ray() -> Iterator[Any]:
    """The `ray` module, kept to loopback and from reporting or looking anything up."""
    environment = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_AUTO_CONNECT": "0",
        # On every system, this makes Ray take loopback for its address, not the route to a public DNS server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    with _environment(environment):
        ray = require("ray", "ray")
        with internals.silenced():
            yield ray


@contextmanager
def private_cluster(ray: Any) -> Iterator[dict[str, Any]]:
    """Options for a cluster that other accounts on this machine cannot use, and that leaves no file."""
    with ExitStack() as stack:
        stack.callback(internals.reload_token, ray)
        secret = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        stack.enter_context(_environment(secret))
        internals.reload_token(ray)
        # Ray's sockets go in here, and their paths may be only about 100 bytes long.
        short = "/tmp" if os.name == "posix" else None
        folder = stack.enter_context(tempfile.TemporaryDirectory("", "nextplace-", short, True))
        # Finding a TPU would make Ray ask a metadata server about it.
        yield {"include_dashboard": False, "resources": {"TPU": 0}, internals.FOLDER_OPTION: folder}


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    """Afterwards it is as it was, without the variables that Ray has set meanwhile."""
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in os.environ.keys() - before:
            del os.environ[name]
        os.environ.update(before)


def _knock(address: str) -> None:
    """Ray would take minutes to give up on an address where nothing listens."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65_535:
        raise NextplaceError(f"A Ray address is `local` or the head node's HOST:PORT, not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except OSError as error:
        raise NextplaceError(
            f"No Ray cluster answers at {address} ({error}). Start one, or use `local`."
        ) from None
