"""Tensors and NumPy arrays, treated alike: their bytes, their fingerprints, and how they share memory."""

from __future__ import annotations

import ast
import ctypes
import mmap
import sys
import zlib
from importlib import import_module
from typing import Any, NamedTuple

Array = Any
Layout = list[Any]  # the device, or "numpy"; the type of the elements; the shape; the strides if they are unusual

# A larger array is summed where it lies, which is several times faster than a checksum.
MOST_CHECKSUM_BYTES = 16 << 20


def is_tensor(value: Any) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: Any) -> bool:
    return is_tensor(value) or issubclass(type(value), getattr(sys.modules.get("numpy"), "ndarray", ()))


def has_own_values(array: Array) -> bool:
    """False for an array that is sparse, sharded, lazy or quantized, or that maps a file."""
    if is_tensor(array):
        torch = sys.modules["torch"]
        is_wrapper = type(array).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if is_wrapper or isinstance(array, torch.nn.parameter.UninitializedTensorMixin):
            return False
        if array.layout is not torch.strided or array.is_meta or array.is_quantized or array.is_nested:
            return False
        return not array.numel() or array.untyped_storage().size() > 0  # FSDP frees the memory behind its views
    while is_array(array) and not is_tensor(array):
        array = array.base
    return not isinstance(array, mmap.mmap)


def is_weight(array: Array) -> bool:
    return is_tensor(array) and isinstance(array, sys.modules["torch"].nn.Parameter)


def size_of(array: Array) -> int:
    return array.numel() * array.element_size() if is_tensor(array) else array.nbytes


def version_of(array: Array) -> int:
    """Counts most of the changes in place to a tensor."""
    return array._version if is_tensor(array) and not array.is_inference() else 0


def layout_of(array: Array) -> Layout:
    if not is_tensor(array):
        elements = repr(sys.modules["numpy"].lib.format.dtype_to_descr(array.dtype))
        return ["numpy", elements, list(array.shape), "F" if array.flags.fnc else None]
    strides = None if array.is_contiguous() else list(array.detach().to("meta").stride())
    return [str(array.device), str(array.dtype).removeprefix("torch."), list(array.shape), strides]


def _flat_bytes(array: Array) -> Array:
    if not is_tensor(array):
        return sys.modules["numpy"].ascontiguousarray(array).reshape(-1).view("uint8")
    torch = sys.modules["torch"]
    flat = array.detach().as_subclass(torch.Tensor).resolve_conj().resolve_neg().reshape(-1)
    return (flat if flat.stride(0) == 1 else flat.clone(memory_format=torch.contiguous_format)).view(torch.uint8)


def bytes_of(array: Array) -> memoryview:
    """Copies nothing if the array is contiguous and in the CPU's memory."""
    if not size_of(array):
        return memoryview(b"")
    flat = _flat_bytes(array)
    if not is_tensor(array):
        return flat.data
    flat = flat.cpu()
    memory: Any = (ctypes.c_ubyte * len(flat)).from_address(flat.data_ptr())
    memory.owner = flat
    return memoryview(memory).cast("B")


def from_bytes(layout: Layout, data: bytearray) -> Array:
    device, elements, shape, strides = layout
    if device == "numpy":
        numpy = import_module("numpy")
        dtype = numpy.lib.format.descr_to_dtype(ast.literal_eval(elements))
        return numpy.ndarray(shape, dtype, data).copy(order=strides or "C")
    torch = sys.modules["torch"]
    dtype = getattr(torch, elements)
    values = (torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype, device="cpu")).reshape(shape)
    return with_layout(values, layout)


def with_layout(tensor: Array, layout: Layout) -> Array:
    """A copy in new memory, since the results of some kernels depend on the alignment and the strides."""
    torch = sys.modules["torch"]
    device, _, shape, strides = layout
    made = torch.empty_strided(shape, strides or tensor.contiguous().stride(), dtype=tensor.dtype, device=device)
    return made.copy_(tensor)


def copy_of(array: Array) -> Array:
    return array.detach().clone() if is_tensor(array) else array.copy(order="K")


def overwrite(array: Array, values: Array) -> bool:
    """Returns False if the array cannot be written in place."""
    try:
        if is_tensor(array):
            array.data.copy_(values)  # through `data`, since a graph may be waiting for its backward pass
        else:
            array[...] = values
    except (RuntimeError, ValueError):
        return False
    return True


def sample_of(array: Array, count: int) -> Array:
    """About `count` evenly spaced values, which stay on their device."""
    if is_tensor(array):
        return array.detach().reshape(-1)[:: array.numel() // count | 1].clone()
    return array.flat[:: array.size // count | 1]


def kind_of(layout: Layout) -> str:
    return f"{layout[1]}{layout[2]}"


def fingerprint(array: Array) -> str:
    size = size_of(array)
    if size <= MOST_CHECKSUM_BYTES:
        return f"{kind_of(layout_of(array))} {zlib.crc32(bytes_of(array))}"
    flat = _flat_bytes(array)
    words = flat[: size - size % 8]
    if is_tensor(array):
        words = (words.clone() if words.storage_offset() % 8 else words).view(sys.modules["torch"].int64)
    total = int((words if is_tensor(array) else words.view("int64")).sum())
    # A sum does not notice a new order, and the sample does.
    checksum = zlib.crc32(bytes_of(flat[-8:]), zlib.crc32(bytes_of(sample_of(array, 1 << 14))))
    return f"{kind_of(layout_of(array))} {checksum} {total}"


class Extent(NamedTuple):
    """Where an array's values are. The strides are in the library's own unit."""

    space: str  # arrays can be views of each other only if this is the same
    start: int
    end: int
    strides: list[int]
    is_dense: bool


def extent_of(array: Array) -> Extent:
    if is_tensor(array):
        strides, start, unit = list(array.stride()), array.data_ptr(), array.element_size()
        last = unit * sum((size - 1) * stride for size, stride in zip(array.shape, strides))
        return Extent(f"{array.device}{array.dtype}", start, start + last + unit, strides, array.is_contiguous())
    strides, start = list(array.strides), array.__array_interface__["data"][0]
    last = sum((size - 1) * stride for size, stride in zip(array.shape, strides) if stride > 0)
    return Extent("numpy", start, start + last + array.itemsize, strides, array.flags.c_contiguous)


def view_of(base: Array, offset: int, layout: Layout, strides: list[int]) -> Array:
    """`offset` is in bytes from the start of `base`."""
    if is_tensor(base):
        return base.detach().as_strided(layout[2], strides, base.storage_offset() + offset // base.element_size())
    numpy = sys.modules["numpy"]
    dtype = numpy.lib.format.descr_to_dtype(ast.literal_eval(layout[1]))
    return numpy.ndarray(layout[2], dtype, _flat_bytes(base), offset, strides)
