"""The one kind of error that a user can cause and cure."""

import importlib
from contextvars import ContextVar
from types import ModuleType

in_command = ContextVar("in_command", default=False)

_ADVICE = {
    "neural": "\nOn Linux with no GPU, save several GB by first running: "
    "pip install torch --index-url https://download.pytorch.org/whl/cpu"
}


class NextplaceError(ValueError):
    """A mistake in the input or the request. The message names the cause and the cure.

    Example:
        >>> import nextplace
        >>> try:
        ...     nextplace.load("missing.model")
        ... except nextplace.NextplaceError as error:
        ...     print(error)
        The model missing.model does not exist. Make one with: nextplace.fit(visits).save(path)
    """


def spelled(python: str, command: str) -> str:
    """An option or a cure as the caller would type it, such as `timezone=` or `--timezone`."""
    return command if in_command.get() else python


def require(module: str, extra: str) -> ModuleType:
    """Import a library that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        cure = f'In the nextplace checkout, run: pip install ".[{extra}]"'
        raise NextplaceError(f"This needs {error.name}. {cure}{_ADVICE.get(extra, '')}") from error
