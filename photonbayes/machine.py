"""The cores and the memory that this process may use, within the limits that SLURM or Docker set."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *_core_quotas()])


def free_memory() -> int:
    """In bytes. Cached files count as free, since they give way."""
    import psutil

    free = psutil.virtual_memory().available
    for folder in _cgroups("memory"):
        for limit, usage, prefix in (("max", "current", ""), ("limit_in_bytes", "usage_in_bytes", "total_")):
            with contextlib.suppress(OSError, ValueError):  # The other version of cgroups, or "max".
                room = int(_read(folder, f"memory.{limit}")) - int(_read(folder, f"memory.{usage}"))
                uses = dict(line.split() for line in _read(folder, "memory.stat").splitlines())
                cached = sum(int(uses.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
                free = min(free, max(room + cached, 0))
    return free


@functools.cache
def _core_quotas() -> list[int]:
    quotas = []
    for folder in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in _read(folder, name).split())
                quotas += [math.ceil(quota / period)] if quota > 0 else []
    return quotas


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's groups and all above, whose limits hold too. A container sees its own as the top."""
    with contextlib.suppress(OSError):
        for line in MEMBERSHIP.read_text(errors="surrogateescape").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = PurePosixPath(name.lstrip("/"))
                yield from (CGROUPS / controllers / level for level in (group, *group.parents))


def _read(folder: Path, name: str) -> str:
    return (folder / name).read_text()
