"""The one kind of error that a user can cause and cure."""

import importlib
from types import ModuleType


class NextplaceError(ValueError):
    """A mistake in the input or the request. The message names the cause and the cure."""


def require(module: str, extra: str) -> ModuleType:
    """Import a library that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise NextplaceError(
            f'This needs {error.name}. In the nextplace checkout, run: pip install ".[{extra}]"'
        ) from error
