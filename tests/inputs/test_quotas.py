import math

import pytest

from geowhiten._inputs.threads import cpu_quota

DISK = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
UNIFIED = "30 22 0:26 {} /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
SEPARATE = "31 22 0:27 {} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"


def quota_of(root, membership, mount, limits):
    files = {"proc/self/cgroup": membership, "proc/self/mountinfo": DISK + mount}
    for name, text in (files | {f"sys/fs/cgroup/{key}": limits[key] for key in limits}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return cpu_quota(str(root))


@pytest.mark.parametrize(
    ("group", "quotas", "expected"),
    [
        ("/", {".": 150_000}, 2),
        ("/", {".": "max"}, math.inf),
        ("/jobs/7", {"jobs": 800_000, "jobs/7": 300_000}, 3),
        ("/jobs/7", {"jobs": 400_000, "jobs/7": "max", "jobs/8": 100_000}, 4),
        ("/jobs/7", {".": 50_000, "jobs/7": 600_000}, 1),
    ],
)
def test_the_least_quota_above_the_process_holds_in_version_2(tmp_path, group, quotas, expected):
    limits = {f"{folder}/cpu.max": f"{quota} 100000\n" for folder, quota in quotas.items()}
    assert quota_of(tmp_path, f"0::{group}\n", UNIFIED.format("/"), limits) == expected


@pytest.mark.parametrize(
    ("top", "group", "quotas", "expected"),
    [
        ("/", "/jobs/7", {".": -1, "jobs": 300_000, "jobs/7": -1}, 3),
        ("/docker/a1", "/docker/a1", {".": 200_000}, 2),
        ("/docker/a1", "/docker/a1/job", {".": 800_000, "job": 500_000}, 5),
    ],
)
def test_the_least_quota_above_the_process_holds_in_version_1(
    tmp_path, top, group, quotas, expected
):
    limits = {}
    for folder, quota in quotas.items():
        limits[f"cpu,cpuacct/{folder}/cpu.cfs_quota_us"] = f"{quota}\n"
        limits[f"cpu,cpuacct/{folder}/cpu.cfs_period_us"] = "100000\n"
    membership = f"4:cpu,cpuacct:{group}\n3:cpuset:/other\n0::/\n"
    assert quota_of(tmp_path, membership, SEPARATE.format(top), limits) == expected


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cpu_quota(str(tmp_path)) == math.inf
