"""A numba type that runs code written for one replicate on `WIDTH` replicates at once.

`rows(array)` views a C-contiguous (rows, WIDTH) array so that `view[i]` is a whole row, held as
one LLVM vector of doubles. Arithmetic works lane by lane, and a plain number spreads over all
lanes. The kernels therefore read as scalar code, which is just what a CUDA thread runs, while on
a CPU every line is SIMD instructions with the running sums kept in registers. LLVM splits the
vector to suit the processor, and nothing is reordered, so every processor gives the same bits.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

WIDTH = 32
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


class Lanes(types.Type):
    """One double for each of `WIDTH` replicates."""

    def __init__(self) -> None:
        super().__init__(name="Lanes")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None


class Rows(types.Type):
    """A pointer to rows of `WIDTH` doubles, or of bytes that are read as doubles."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Rows({dtype})")


_LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _DOUBLES)


@register_model(Rows)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Rows) -> None:
        element = manager.lookup(kind.dtype).get_data_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH).as_pointer())


@intrinsic
def rows(typing_context: Any, array: Any) -> Any:
    """The view holds no reference: the array must outlive it, as a kernel's argument does."""
    if array.layout != "C" or array.dtype not in (types.uint8, types.float64):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return Rows(array.dtype)(array), emit


@lower_cast(types.Number, Lanes)
def _spread(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    double = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), double, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    return lambda view, row: _LANES if isinstance(view, Rows) else None


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    return lambda view, row, value: types.none if view == Rows(types.float64) else None


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], signature.args[1], types.intp)])


@lower_builtin(operator.getitem, Rows, types.Integer)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    row = builder.load(_address(context, builder, signature, args), align=1)
    return row if signature.args[0].dtype == types.float64 else builder.uitofp(row, _DOUBLES)


@lower_builtin(operator.setitem, Rows, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.cast(builder, args[2], signature.args[2], _LANES)
    builder.store(value, _address(context, builder, signature, args), align=1)
    return context.get_dummy_value()


def _define(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(function)
    def type_it(context: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    @lower_builtin(function, types.Number, Lanes)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return instruction(builder, *(context.cast(builder, *pair, _LANES) for pair in pairs))


for _name, _instruction in {
    "add": ir.IRBuilder.fadd,
    "sub": ir.IRBuilder.fsub,
    "mul": ir.IRBuilder.fmul,
    "truediv": ir.IRBuilder.fdiv,
}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
