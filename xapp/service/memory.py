"""Giving memory back after policies are swapped. Left alone, glibc keeps most of it."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_allocator() -> None:
    """By default each loading thread gets a heap of its own, and the thresholds rise with every large block freed."""
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)
        _glibc.mallopt(_M_MMAP_THRESHOLD, 2 << 20)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 4 << 20)


def release_free_memory() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
