"""The CPU and memory limits of this machine or container."""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mdpkin_kernels.fork_guard import defer_forks

_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_MIN_CHECKED_BYTES = 2**24  # for a smaller job, reading the limits costs more than the job


def get_cpu_count() -> int:
    """The number of cores that this process may use."""
    return min(os.process_cpu_count() or 1, _read_cpu_quota())


def get_available_memory() -> int:
    """The number of bytes that this process can still allocate."""
    with defer_forks():
        import psutil

    remaining = [psutil.virtual_memory().available, *_read_cgroup_free_memory()]
    if sys.platform == "linux":
        process = psutil.Process()
        usage = process.memory_info()
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                remaining.append(limit - used)
    return max(0, min(remaining))


def fits_in_memory(byte_count: float) -> bool:
    return byte_count <= _MIN_CHECKED_BYTES or byte_count <= get_available_memory()


def check_memory(byte_count: float, job: str) -> None:
    """Raise MemoryError, before any allocation, if `job` cannot fit."""
    if not fits_in_memory(byte_count):
        raise MemoryError(
            f"{job} needs {byte_count / 2**30:,.2f} GiB of memory, "
            f"but {get_available_memory() / 2**30:,.2f} GiB is available"
        )


def _read_fields(*paths: Path, separator: bytes | None = None) -> list[str]:
    """The fields of the files, by default separated by whitespace; none if any is unreadable."""
    try:
        return [os.fsdecode(part) for path in paths for part in path.read_bytes().split(separator)]
    except OSError:
        return []


def _list_cgroups(controller: str) -> Iterator[Path]:
    """The directories of this process's cgroup (v1 or v2) and its ancestors, whose limits apply."""
    for line in _read_fields(_CGROUP_MEMBERSHIP, separator=b"\n"):  # a name may hold spaces
        _, controllers, name = (*line.split(":", 2), "", "")[:3]
        if name and (not controllers or controller in controllers.split(",")):
            root, group = _CGROUP_ROOT / (controllers and controller), Path(name.lstrip("/"))
            yield from (root / directory for directory in (group, *group.parents))


@cache
def _read_cpu_quota() -> int:
    """In cores. `joblib.cpu_count` reads only the root cgroup, and its import changes `environ`."""
    core_count = sys.maxsize
    for group in _list_cgroups("cpu"):
        version_1 = group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"
        quota = _read_fields(group / "cpu.max") or _read_fields(*version_1)
        if len(quota) == 2 and quota[0].isdigit():
            core_count = min(core_count, math.ceil(int(quota[0]) / int(quota[1])))
    return core_count


def _read_cgroup_free_memory() -> Iterator[int]:
    """The bytes below each limit. The page cache counts as free, since it is reclaimable."""
    for group in _list_cgroups("memory"):
        for limit_file, usage_file, prefix in (
            ("memory.max", "memory.current", ""),
            ("memory.high", "memory.current", ""),  # above it, the kernel throttles the process
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ):
            if (limit := "".join(_read_fields(group / limit_file))).isdigit():
                fields = _read_fields(group / "memory.stat")
                stat = dict(zip(fields[::2], map(int, fields[1::2]), strict=False))
                cached = stat.get(f"{prefix}active_file", 0) + stat.get(f"{prefix}inactive_file", 0)
                yield int(limit) - sum(map(int, _read_fields(group / usage_file))) + cached
