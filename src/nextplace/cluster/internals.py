"""All that is needed of Ray's private names. They are why the extra pins its version."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

from nextplace.util.progress import notice
from nextplace.util.terminal import printable

FOLDER_OPTION = "_temp_dir"
"""The option of `ray.init` that says where its logs, sockets and spilled data go."""


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _relay(message: dict[str, Any], ignore_prefix: bool) -> None:
    for line in message["lines"]:
        notice(printable(f"Ray: {line.partition('. ')[0]}."))


REPLACED: dict[str, Callable[..., None] | bool] = {
    # Loopback is then its address, even if it was imported before the environment said so.
    "ray._private.ray_constants.ENABLE_RAY_CLUSTER": False,
    # Even with the dashboard and usage statistics off, this process queries cloud metadata addresses.
    "ray._private.node.Node.start_api_server": _nothing,
    "ray._private.node.Node.start_monitor": _nothing,  # the autoscaler
    # It would print its warnings, with pages of logs, among the results on standard output.
    "ray._private.worker.print_to_stdstream": _relay,
}


@contextmanager
def silenced() -> Iterator[None]:
    """Put those in place for the block. If a name is gone, it fails before Ray starts."""
    with ExitStack() as stack:
        for dotted, value in REPLACED.items():
            home, _, name = dotted.rpartition(".")
            owner = resolve_name(home)
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def reload_token(ray: Any) -> None:
    """The mode goes first, or a thread that is still closing would look for a token that is gone."""
    ray._raylet.Config.initialize("")
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()
