"""What the kernels are built from: compilation, and loads of 8 or 64 bytes at any position.

Text given to a kernel ends in PADDING spaces, so that these wide loads stay inside it.
"""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

PADDING = 128


def compiled(function: Any) -> Any:
    """Without numba's runtime: nothing here allocates, and its reference counting would double the time."""
    try:
        return njit(cache=True, nogil=True, _nrt=False)(function)
    except RuntimeError:  # no folder for numba's cache is writable
        return njit(nogil=True, _nrt=False)(function)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, first: int = 0) -> Any:
    """Of the array and the position that are arguments `first` and the next."""
    array = context.make_array(signature.args[first])(context, builder, arguments[first])
    return builder.bitcast(builder.gep(array.data, [arguments[first + 1]]), kind.as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments, kind), align=1)


@intrinsic  # type: ignore[untyped-decorator]
def eight_bytes(_context: Any, text: Any, at: Any) -> Any:
    return types.uint64(text, types.intp), lambda *call: _load(*call, ir.IntType(64))  # type: ignore[call-arg]


@intrinsic  # type: ignore[untyped-decorator]
def bytes_within(_context: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i says whether low <= text[at + i] <= high. LLVM picks the processor's vector instructions."""
    if not isinstance(low, types.IntegerLiteral) or not isinstance(high, types.IntegerLiteral):
        return None
    vector = ir.VectorType(ir.IntType(8), 64)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shifted = builder.sub(_load(context, builder, signature, arguments, vector), vector([low.literal_value] * 64))
        within = builder.icmp_unsigned("<=", shifted, vector([high.literal_value - low.literal_value] * 64))
        return builder.bitcast(within, ir.IntType(64))

    return types.uint64(text, types.intp, low, high), build


@intrinsic  # type: ignore[untyped-decorator]
def copy_64(_context: Any, text: Any, at: Any, target: Any, to: Any) -> Any:
    vector = ir.VectorType(ir.IntType(8), 64)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        call = (context, builder, signature, arguments, vector)
        builder.store(_load(*call), _address(*call, first=2), align=1)

    return types.void(text, types.intp, target, types.intp), build
