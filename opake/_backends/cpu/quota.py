"""The share of the CPUs that Linux's control groups allow this process, as in a container."""

from collections.abc import Iterator
from pathlib import Path


def cpu_quota(process: Path = Path("/proc/self")) -> int | None:
    """The tightest quota of its group and of those above it, rounded up to whole CPUs."""
    quotas = []
    for group in _groups(process):
        names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"  # version 2's, then version 1's
        match " ".join([_text(group / name) for name in names]).split():
            # No limit is "max" or "-1".
            case [time, period] if time.isdecimal() and period.isdecimal() and int(period):
                quotas.append(max(1, -(-int(time) // int(period))))
    return min(quotas, default=None)


def _groups(process: Path) -> Iterator[Path]:
    own = {}
    for line in _text(process / "cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _text(process / "mountinfo").splitlines():
        match line.split():
            case [_, _, _, root, mount, *_, "-", kind, _, options] if kind in own:
                has_cpu = kind == "cgroup2" or "cpu" in options.split(",")
                # A container often has only its own part of the hierarchy mounted.
                if has_cpu and own[kind].is_relative_to(root) and ".." not in own[kind].parts:
                    inner = own[kind].relative_to(root)
                    yield from [mount / group for group in (inner, *inner.parents)]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
