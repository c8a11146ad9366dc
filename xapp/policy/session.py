"""An ONNX model in onnxruntime, on one thread."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import onnxruntime

from xapp.errors import BadInput, TooLarge, XappError
from xapp.policy.metadata import INPUT, OUTPUT
from xapp.problems.arrays import Floats

MAX_BOUND_BYTES = 4096
"""A larger state or action gains little from a binding, and one for each of its shapes would take much memory."""
MAX_SPECIALISED_BYTES = 1 << 20
"""A larger file spends its time on its weights, which a second session would hold twice."""

_OUTPUTS = [OUTPUT]
_OUT_OF_MEMORY = re.compile(r"bad_alloc|bad allocation|Failed to allocate|Integer overflow")


class _Binding(NamedTuple):
    """A call that reads `states` and writes `actions`, in place."""

    run: Callable[[], None]
    states: Floats
    actions: Floats


class Actor:
    """Runs a policy's graph. For a lone state it reuses an I/O binding, which saves a tenth of a whole decision.

    `check_flow` sees to it that the shape of the states fixes that of the actions.
    """

    def __init__(self, content: bytes) -> None:
        self.session = open_session(content)
        # The session's public methods first check their arguments, which adds a twentieth to a decision.
        self._run: Callable[..., list[Floats]] = self.session._sess.run
        self._idle: dict[tuple[int, ...], _Binding] = {}
        """By the state's shape. A binding is taken out while it runs, so that no two threads share one."""

    def act(self, states: Floats) -> Floats:
        """Return the actions for a batch of float32 states."""
        if binding := self._idle.pop(shape := states.shape, None):
            run, inputs, outputs = binding
            inputs[...] = states
            run()
            actions = outputs.copy()
            self._idle[shape] = binding
            return actions
        actions = self._run(_OUTPUTS, {INPUT: states}, None)[0]
        if len(states) == 1 and max(states.nbytes, actions.nbytes) <= MAX_BOUND_BYTES:
            self._idle[shape] = _bind(self.session, states.copy(), actions.copy())
        return actions

    def specialise(self, content: bytes, states: Floats) -> None:
        """Load a small file again for the shape of this lone state, which folds away the nodes that work out shapes.

        Folding trusts the names that a file gives its axes. Where that changes the action or fails, nothing is kept.
        """
        if len(content) > MAX_SPECIALISED_BYTES:
            return
        expected, axes = self.act(states), zip(self.session.get_inputs()[0].shape, states.shape, strict=True)
        with suppress(Exception):  # onnxruntime's errors share no narrower base.
            session = open_session(content, {axis: length for axis, length in axes if isinstance(axis, str)})
            (binding := _bind(session, states.copy(), np.full_like(expected, np.nan))).run()
            if same_actions(binding.actions, expected):
                self._idle[states.shape] = binding


def _bind(session: onnxruntime.InferenceSession, states: Floats, actions: Floats) -> _Binding:
    binding = session.io_binding()
    binding.bind_input(INPUT, "cpu", 0, np.float32, states.shape, states.ctypes.data)
    binding.bind_output(OUTPUT, "cpu", 0, np.float32, actions.shape, actions.ctypes.data)
    return _Binding(partial(session._sess.run_with_iobinding, binding._iobinding, None), states, actions)


def same_actions(actions: Floats, expected: Floats) -> bool:
    """Return whether actions are equal but for the rounding in which processors and batch sizes differ."""
    return actions.shape == expected.shape and np.allclose(actions, expected, rtol=1e-3, atol=1e-4)


def open_session(content: bytes, axes: Mapping[str, int] = {}) -> onnxruntime.InferenceSession:
    """Load an ONNX model to run on one thread, or raise BadInput or TooLarge. `axes` fixes free axes, by name."""
    options = onnxruntime.SessionOptions()
    # Thread pools spin while idle, and cost more than they save on models this small.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    for name, length in axes.items():
        options.add_free_dimension_override_by_name(name, length)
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
