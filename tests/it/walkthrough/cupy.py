"""As much of CuPy as the walk-through uses, on the simulator."""

import ctypes
import os
from types import SimpleNamespace

hip = ctypes.CDLL(os.environ["SIMULATED_HIP"])
DEVICE_TO_HOST = 2
memory = ctypes.c_void_p()
hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(2048))


class Array:
    def __init__(self, kernel):
        hip.sim_launch(kernel)

    def __mul__(self, _):
        return Array(b"cupy_multiply")

    def sum(self):
        return Array(b"cupy_sum")

    def __float__(self):
        value = ctypes.c_double()
        hip.hipMemcpyAsync(ctypes.byref(value), memory, ctypes.c_size_t(8), DEVICE_TO_HOST, None)
        return value.value


def ones(_):
    return Array(b"cupy_fill")


cuda = SimpleNamespace(
    nvtx=SimpleNamespace(
        RangePush=lambda name: hip.roctxRangePushA(name.encode()), RangePop=hip.roctxRangePop
    )
)
