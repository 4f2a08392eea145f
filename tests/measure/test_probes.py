import os
import subprocess
import sys
import time

import pytest

from finazsm.judge import quiet
from finazsm.judge.samples import Sample
from finazsm.measure.probes import Probes
from finazsm.plan.model import Thresholds


def disturbed(probed, limits):
    place = {"case_id": "", "adapter": "", "role": "", "round": 0, "warmup": False, "position_in_pair": 0}
    return quiet.disturbed(Sample(**place, **probed, runqueue_wait_ns=0), limits)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_an_unreadable_probe_is_unknown_and_never_quiet(tmp_path):
    probes = Probes([0], tmp_path)
    row = probes.since(probes.read())
    assert [row[name] for name in ("other_cpu_ns", "steal_ns", "throttled_ns", "swapped_pages")] == [None] * 4
    assert probes.cgroup_peak_bytes() is None
    assert disturbed(row, Thresholds()) is None


@pytest.mark.parametrize(
    ("membership", "cpu", "counter", "peak"),
    [
        ("0::/a/b", "a/cpu.stat", "usage_usec 9\nthrottled_usec {}", "a/b/memory.peak"),
        (
            "4:memory:/a\n2:cpu,cpuacct:/hidden\n0::/",
            "cpu/cpu.stat",
            "throttled_time {}000",
            "memory/a/memory.max_usage_in_bytes",
        ),
    ],
    ids=["v2", "v1"],
)
def test_counters_are_read_from_either_version_of_cgroups(tmp_path, membership, cpu, counter, peak):
    def machine(grown):
        stat = f"cpu 1 1 1 1 1 1 1 1 0 0\ncpu0 5 0 5 9 0 0 0 {grown} 0 0\ncpu1 5 0 5 9 0 0 0 {50 * grown} 0 0"
        files = {
            "proc/self/cgroup": membership,
            "proc/stat": stat,
            "proc/vmstat": f"pswpin {grown}\npswpout {grown}\nzswpin {grown}\nzswpout {grown}",
        }
        write(
            tmp_path,
            files | {f"sys/fs/cgroup/{cpu}": counter.format(1 + grown), f"sys/fs/cgroup/{peak}": "4096"},
        )

    machine(0)
    probes = Probes([0], tmp_path)
    before = probes.read()
    machine(3)
    row = probes.since(before)
    tick_ns = 10**9 // os.sysconf("SC_CLK_TCK")
    assert (row["steal_ns"], row["throttled_ns"], row["swapped_pages"]) == (3 * tick_ns, 3000, 12)
    assert probes.cgroup_peak_bytes() == 4096


def test_a_busy_neighbour_is_seen_and_the_wait_for_quiet_gives_up():
    cpu = max(os.sched_getaffinity(0))
    spin = f"import os, time\nos.sched_setaffinity(0, [{cpu}])\nprint(flush=True)\n"
    spin += "while time.process_time() < 20: pass"
    with subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE) as neighbour:
        try:
            neighbour.stdout.readline()
            probes = Probes([cpu])
            before = probes.read()
            time.sleep(0.3)
            probes.wait_for_quiet(Thresholds(), 0.3)
            assert neighbour.poll() is None
            assert disturbed(probes.since(before), Thresholds()) is True
        finally:
            neighbour.kill()
