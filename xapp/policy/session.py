"""An ONNX model in onnxruntime, on one thread."""

import re
from typing import Any, NamedTuple

import onnxruntime

from xapp.errors import BadInput, TooLarge, XappError
from xapp.policy.metadata import INPUT, OUTPUT
from xapp.problems.arrays import Floats

MAX_BOUND_BYTES = 4096
"""A larger state or action gains little from a binding, and one for each of its shapes would take much memory."""

_OUTPUTS = [OUTPUT]
_OUT_OF_MEMORY = re.compile(r"bad_alloc|bad allocation|Failed to allocate|Integer overflow")


class _Binding(NamedTuple):
    """The arrays that onnxruntime reads and writes in place."""

    native: Any
    states: Floats
    actions: Floats


class Actor:
    """Runs a policy's graph. For a lone state it reuses an I/O binding, which saves a tenth of a whole decision.

    `check_flow` sees to it that the shape of the states fixes that of the actions.
    """

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        # The session's public methods first check their arguments, which adds a twentieth to a decision.
        self._session, self._native = session, session._sess
        self._idle: dict[tuple[int, ...], _Binding] = {}
        """By the state's shape. A binding is taken out while it runs, so that no two threads share one."""

    def act(self, states: Floats) -> Floats:
        """Return the actions for a batch of float32 states."""
        if binding := self._idle.pop(shape := states.shape, None):
            native, inputs, outputs = binding
            inputs[...] = states
            self._native.run_with_iobinding(native, None)
            actions = outputs.copy()
            self._idle[shape] = binding
            return actions
        actions = self._native.run(_OUTPUTS, {INPUT: states}, None)[0]
        if len(states) == 1 and max(states.nbytes, actions.nbytes) <= MAX_BOUND_BYTES:
            self._idle[shape] = self._bind(states.copy(), actions.copy())
        return actions

    def _bind(self, states: Floats, actions: Floats) -> _Binding:
        binding = self._session.io_binding()
        binding.bind_input(INPUT, "cpu", 0, states.dtype.type, states.shape, states.ctypes.data)
        binding.bind_output(OUTPUT, "cpu", 0, actions.dtype.type, actions.shape, actions.ctypes.data)
        return _Binding(binding._iobinding, states, actions)


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    """Load an ONNX model to run on one thread, or raise BadInput or TooLarge."""
    options = onnxruntime.SessionOptions()
    # Thread pools spin while idle, and cost more than they save on models this small.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        # With its fallback on, onnxruntime prints a failure and then tries the same provider again.
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise runtime_refusal("onnxruntime cannot load the file", error) from None


def runtime_refusal(what: str, error: Exception) -> XappError:
    """Return an error from onnxruntime as one line for the file's owner."""
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return TooLarge(f"{what}: it needs too much memory")
    return BadInput(f"{what}: {' '.join(str(error).split())[:500]}")
