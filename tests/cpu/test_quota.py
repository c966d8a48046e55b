"""The default thread count under control groups, on files laid out as Linux lays them out."""

import pytest

from opake._backends.cpu import threads
from opake._backends.cpu.quota import cpu_quota

V2 = "30 25 0:26 {root} {top}/v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = """31 25 0:27 {root} {top}/set rw - cgroup cgroup rw,cpuset
32 25 0:28 {root} {top}/v1 rw - cgroup cgroup rw,cpu,cpuacct"""


def v1(group, quota):
    return {f"{group}/cpu.cfs_quota_us": f"{quota}\n", f"{group}/cpu.cfs_period_us": "50000\n"}


@pytest.mark.parametrize(
    ("groups", "mounts", "root", "files", "expected"),
    [
        ("0::/", V2, "/", {"v2/cpu.max": "200000 100000\n"}, 2),
        ("0::/", V2, "/", {"v2/cpu.max": "250000 100000\n"}, 3),
        ("0::/", V2, "/", {"v2/cpu.max": "1000 100000\n"}, 1),
        ("0::/", V2, "/", {"v2/cpu.max": "max 100000\n"}, None),
        ("0::/", V2, "/", {"v2/cpu.max": "5 0\n"}, None),
        ("0::/a/b:c", V2, "/", {"v2/a/cpu.max": "3 1", "v2/a/b:c/cpu.max": "max 1"}, 3),
        ("0::/a/b", V2, "/", {"v2/a/cpu.max": "3 1", "v2/a/b/cpu.max": "8 1"}, 3),
        ("0::/a/b", V2, "/", {"v2/a/cpu.max": "3 1", "v2/a/b/cpu.max": "2 1"}, 2),
        ("0::/a", V2, "/", {"v2/other/cpu.max": "3 1"}, None),
        ("0::/../a", V2, "/", {"v2/cpu.max": "3 1"}, None),
        ("4:cpu,cpuacct:/a/b\n3:cpuset:/", V1, "/", v1("v1/a", 200000) | v1("v1/a/b", -1), 4),
        ("4:cpu,cpuacct:/", V1, "/", v1("v1", -1) | v1("set", 50000), None),
        ("4:cpu,cpuacct:/box", V1, "/box", v1("v1", 100000), 2),
        ("4:cpu,cpuacct:/box/a", V1, "/box", v1("v1", 250000) | v1("v1/a", 100000), 2),
        ("4:cpu,cpuacct:/elsewhere", V1, "/box", v1("v1", 100000), None),
        ("4:cpu,cpuacct:/a\n0::/b", f"{V1}\n{V2}", "/", v1("v1/a", 150000), 3),
        ("nonsense", "nonsense", "/", {}, None),
    ],
)
def test_the_tightest_quota_counts(tmp_path, groups, mounts, root, files, expected):
    process = {"cgroup": groups + "\n", "mountinfo": mounts.format(root=root, top=tmp_path) + "\n"}
    for name, text in (files | process).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == expected


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cpu_quota(tmp_path) is None


@pytest.mark.parametrize(
    ("quota", "cap", "expected"), [(None, "", 8), (3, "", 3), (20, "", 8), (3, "2", 2), (3, "5", 3)]
)
def test_the_quota_caps_the_default(monkeypatch, quota, cap, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    monkeypatch.setenv("OPAKE_NUM_THREADS", cap)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads._default_count() == expected
