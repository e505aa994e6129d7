"""How numba is made to compile a kernel and its subroutines as one program, in under half its usual time.

Left to itself, numba optimises each function and makes machine code of it, and does both again in every
caller. It also spreads a named tuple over seven or more parameters for each array in it. Here each function
only becomes intermediate code, named tuples of arrays are passed by address, and LLVM runs once per kernel.
"""

import gc
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

from numba import TypingError, types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)


def register(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let compiled code call a function."""

    @cache
    def compiled(given: tuple[Any, ...]) -> Any:
        omitted = list(inspect.signature(function).parameters.values())[len(given) :]
        kinds = (*given, *(types.Omitted(parameter.default) for parameter in omitted))
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, {**options, "nopython": True, "no_cpython_wrapper": True})
        flags.no_compile = True
        library = _IntermediateCode(context.codegen(), function.__qualname__)
        result = compiler.compile_extra(
            context.typing_context, context, function, kinds, None, flags, {}, library
        )
        if _holds(result.signature.return_type, _Address):
            raise TypingError(f"{function.__name__} may not return a named tuple that it was given.")
        return result

    @wraps(function)
    def signature_for(*arguments: Any, **keywords: Any) -> Any:
        given = tuple(map(_as_passed, inspect.signature(function).bind(*arguments, **keywords).args))
        return compiled(given).signature.return_type(*given)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        omitted = [None] * (len(callee.signature.args) - len(values))
        return context.call_internal(builder, callee.fndesc, callee.signature, [*values, *omitted])

    type_callable(function)(lambda _: signature_for)
    lower_builtin(function, types.VarArg(types.Any))(call)


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """For the function that Python calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _MachineCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _remembering_call_types(), _without_garbage_collection():
            return super().compile_extra(function)


class _MachineCode(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self.codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _IntermediateCode(_MachineCode):
    def add_ir_module(self, module: Any) -> None:
        # Only an `_Address` is a parameter to itself. Told that nothing writes there, LLVM can take the
        # reading of fields out of loops, which makes kernels a third faster.
        for parameter in (each for function in module.functions for each in function.args):
            if parameter.type.is_pointer and parameter.name.rpartition(".")[0] == "arg":
                parameter.add_attribute("noalias")
                parameter.add_attribute("captures(none)")
                size = parameter.type.pointee.get_abi_size(self.codegen.target_data)
                parameter.attributes.dereferenceable, parameter.attributes.align = (
                    size,
                    types.intp.bitwidth // 8,
                )
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextmanager
def _remembering_call_types() -> Iterator[None]:
    """Numba tries every overload of `+` or `[]` anew at each use. No other thread compiles meanwhile."""
    resolve, known = types.Function.get_call_type, dict[Any, Any]()

    def remembered(callee: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        key = callee, tuple(arguments), tuple(dict(keywords).items())
        signature = known.get(key) or resolve(callee, context, arguments, keywords)
        # Code that returns an array differs by whether its caller counts references.
        if isinstance(signature.return_type, types.Number | types.Boolean | types.NoneType):
            known[key] = signature
        return signature

    types.Function.get_call_type = remembered
    try:
        yield
    finally:
        types.Function.get_call_type = resolve


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class _Address(types.Type):  # type: ignore[misc]
    """Of a named tuple, whose fields can be read by name."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"address of {record}")

    @property
    def key(self) -> Any:
        return self.record

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other == self.record else None


def _as_passed(kind: Any) -> Any:
    """A constant loses its value, or a function would be compiled anew for each."""
    by_address = isinstance(kind, types.BaseNamedTuple) and _holds(kind, types.Array)
    return _Address(kind) if by_address else types.unliteral(kind)


def _holds(kind: Any, wanted: type) -> bool:
    fields = kind if isinstance(kind, types.BaseTuple) else ()
    return isinstance(kind, wanted) or any(_holds(field, wanted) for field in fields)


class _AddressModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Address) -> None:
        super().__init__(manager, kind, manager.lookup(kind.record).get_value_type().as_pointer())


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Address

    def generic_resolve(self, kind: _Address, name: str) -> Any:
        record = kind.record
        return _as_passed(record[record.fields.index(name)]) if name in record.fields else None


def _take_address(context: Any, builder: Any, record: Any, kind: _Address, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


def _read_field(context: Any, builder: Any, kind: _Address, address: Any, name: str) -> Any:
    position = kind.record.fields.index(name)
    field, pointer = kind.record[position], cgutils.gep_inbounds(builder, address, 0, position)
    if _as_passed(field) == _Address(field):
        return pointer
    value = context.cast(builder, builder.load(pointer), field, _as_passed(field))
    return impl_ret_borrowed(context, builder, _as_passed(field), value)


register_model(_Address)(_AddressModel)
infer_getattr(_Fields)
lower_cast(types.BaseNamedTuple, _Address)(_take_address)
lower_getattr_generic(_Address)(_read_field)
