import os

import numpy as np
import pytest

import photonbayes as pb
from photonbayes import machine
from photonbayes.threads import parallel_map, thread_count

MIB = 2**20
V2 = {"cpu.max": "250000 100000", "memory.max": 900 * MIB, "memory.current": 890 * MIB}
V2["memory.stat"] = f"anon 1\nactive_file {4 * MIB}\ninactive_file {6 * MIB}"
UNLIMITED = {"cpu.max": "max 100000", "memory.max": "max", "memory.current": 0}
LAYOUTS = {
    "docker": ("0::/", V2),
    "slurm": (
        "0::/job_1/step_0",
        {f"job_1/{k}": v for k, v in V2.items()} | {f"job_1/step_0/{k}": v for k, v in UNLIMITED.items()},
    ),
    "version 1": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/",
        {
            "cpu,cpuacct/cpu.cfs_quota_us": 250000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/docker/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/docker/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 900 * MIB,
            "memory/memory.usage_in_bytes": 890 * MIB,
            "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {10 * MIB}",
        },
    ),
}


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def lay_out(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        machine._core_quotas.cache_clear()

    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    machine._core_quotas.cache_clear()
    yield lay_out
    machine._core_quotas.cache_clear()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_limits_of_a_container_or_job_hold(cgroups, layout):
    assert thread_count() == 64 and machine.free_memory() > 20 * MIB
    cgroups(*LAYOUTS[layout])
    assert (thread_count(), machine.free_memory()) == (3, 20 * MIB)


def test_work_beyond_the_limit_is_refused_or_takes_turns(cgroups, tmp_path):
    frame = np.random.default_rng(0).poisson(3, (64, 64))
    posterior = pb.fit(frame, prior=pb.PatchPrior(size=4)).infer(np.broadcast_to(frame, (1000, 64, 64)))
    cgroups(*LAYOUTS["slurm"])
    for work in (posterior.compute, lambda: posterior.write(tmp_path / "out")):
        with pytest.raises(pb.PhotonBayesError, match="20.0 MiB is free"):
            work()
    assert parallel_map(lambda _: thread_count(), range(6), 2**20) == [3] * 6
