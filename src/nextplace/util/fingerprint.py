"""A digest of everything that numba builds into a function's machine code.

Numba inlines subroutines and freezes globals, whichever module they come from. The digest is taken from
the loaded objects and not from their files, so it is right even if a file has changed since its import,
and it ignores comments, line numbers and whatever the function does not reach.
"""

import hashlib
from collections.abc import Iterator
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted


def fingerprint(function: Any, *context: object) -> str:
    """The digest of a function, of what it reaches in its own package, and of `context`."""
    words = _Description(_package(function.__module__)).of((function, context))
    return hashlib.sha256("\0".join(words).encode()).hexdigest()


def _package(module: str) -> str:
    return module.partition(".")[0]


def _names(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that some code mentions, in its comprehensions and inner functions too."""
    inner = (name for value in code.co_consts if isinstance(value, CodeType) for name in _names(value))
    return (*code.co_names, *inner)


class _Description:
    """Values as words that are the same in every process. Other packages' code is given by name alone."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.seen: set[object] = set()

    def of(self, value: Any) -> Iterator[str]:
        if is_jitted(value):
            if value.py_func not in self.seen:
                yield from self.of(value.targetoptions)
            yield from self.of(value.py_func)
        elif isinstance(value, FunctionType | type):
            yield f"{value.__module__}.{value.__qualname__}"
            if _package(value.__module__) == self.package and value not in self.seen:
                self.seen.add(value)
                yield from self._class(value) if isinstance(value, type) else self._function(value)
        elif isinstance(value, CodeType):
            yield repr((value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames))
            yield from self.of(value.co_consts)
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, Enum):
            yield from self.of((type(value), value.value))
        elif isinstance(value, numba.types.Type):
            # A named tuple's type prints without its fields' names, and an enum's without its values.
            yield str(value)
            yield from self.of((getattr(value, "instance_class", None), getattr(value, "types", None)))
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
        elif isinstance(value, dict):
            yield from self.of(tuple(value.items()))
        elif isinstance(value, set | frozenset):
            yield from sorted(map(repr, value))
        elif isinstance(value, tuple | list):
            yield str(len(value))
            for item in (type(value), *value):
                yield from self.of(item)
        else:
            yield f"{type(value).__name__} {value!r}"

    def _class(self, kind: type) -> Iterator[str]:
        if issubclass(kind, Enum):
            yield from self.of({name: member.value for name, member in kind.__members__.items()})
        yield from self.of((getattr(kind, "_fields", None), getattr(kind, "_field_defaults", None)))

    def _function(self, function: FunctionType) -> Iterator[str]:
        code = function.__code__
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        yield from self.of((code, function.__defaults__, function.__kwdefaults__, enclosed))
        names = _names(code)
        scopes = [function.__globals__]
        for scope in scopes:  # grows by each module of the package that the function names
            for name in filter(scope.__contains__, names):
                value = scope[name]
                yield name
                yield from self.of(value)
                ours = isinstance(value, ModuleType) and _package(value.__name__) == self.package
                if ours and all(vars(value) is not other for other in scopes):
                    scopes.append(vars(value))
