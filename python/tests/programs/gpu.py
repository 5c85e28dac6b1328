"""HIP on the simulator. Like CuPy and PyTorch, it releases the GIL around each call."""

import ctypes
import os

hip = ctypes.CDLL(os.environ["SIMULATED_HIP"])
hip_with_gil = ctypes.PyDLL(os.environ["SIMULATED_HIP"])
DEVICE_TO_HOST = 2

memory = ctypes.c_void_p()
hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64))


def launch(count=1, kernel="add"):
    for _ in range(count):
        hip.sim_launch(kernel.encode())


def sync():
    hip.hipDeviceSynchronize()


def item():
    hip.hipMemcpy(ctypes.byref(ctypes.c_float()), memory, ctypes.c_size_t(4), DEVICE_TO_HOST)
