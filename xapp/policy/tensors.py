"""The constants in an ONNX file. Like graph.py, this uses only the message classes of onnx."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.onnx_ml_pb2 import TensorProto

from xapp.errors import BadInput

_MAX_AXES = 32
_TYPES: dict[int, tuple[np.dtype, str]] = {
    TensorProto.FLOAT16: (np.dtype("<f2"), "int32_data"),
    TensorProto.FLOAT: (np.dtype("<f4"), "float_data"),
    TensorProto.DOUBLE: (np.dtype("<f8"), "double_data"),
    TensorProto.BOOL: (np.dtype("?"), "int32_data"),
    TensorProto.UINT8: (np.dtype("u1"), "int32_data"),
    TensorProto.UINT16: (np.dtype("<u2"), "int32_data"),
    TensorProto.UINT32: (np.dtype("<u4"), "uint64_data"),
    TensorProto.UINT64: (np.dtype("<u8"), "uint64_data"),
    TensorProto.INT8: (np.dtype("i1"), "int32_data"),
    TensorProto.INT16: (np.dtype("<i2"), "int32_data"),
    TensorProto.INT32: (np.dtype("<i4"), "int32_data"),
    TensorProto.INT64: (np.dtype("<i8"), "int64_data"),
}
"""Each type's form as raw bytes, and the field that holds it otherwise."""


def check_tensor(name: str, tensor: TensorProto) -> None:
    """Refuse a tensor that is external, damaged, of another type, or not finite. `name` starts the message."""
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise BadInput(f"{name} is external data, but a policy is one file. Export it with external_data=False.")
    if tensor.data_type not in _TYPES:
        raise BadInput(f"{name} is not of a type that a policy may hold: float16, 32 or 64, an integer, or bool")
    kind, field = _TYPES[tensor.data_type]
    count = len(tensor.raw_data) / kind.itemsize if tensor.HasField("raw_data") else len(getattr(tensor, field))
    if len(tensor.dims) > _MAX_AXES or count != math.prod(tensor.dims):
        raise BadInput(f"{name} is damaged: its data does not fit its type and shape")
    if kind.kind != "f":
        return
    values = values_of(tensor)
    if np.isnan(values).any():
        raise BadInput(f"{name} holds NaN weights")
    # Masks and open-ended clips need infinity, as one number or in a table with nothing else but zeros.
    if values.size > 1 and np.isinf(values).any() and values[np.isfinite(values)].any():
        raise BadInput(f"{name} holds infinite weights")


def values_of(tensor: TensorProto) -> NDArray[Any]:
    """Return the numbers in a tensor of a valid type and length, flattened."""
    kind, field = _TYPES[tensor.data_type]
    if tensor.HasField("raw_data"):
        return np.frombuffer(tensor.raw_data, kind)
    listed = np.array(getattr(tensor, field), np.uint64 if field == "uint64_data" else None)
    return listed.astype("<u2").view(kind) if tensor.data_type == TensorProto.FLOAT16 else listed.astype(kind)
