import pytest

from softbio.core import threads

V1 = "cpu,cpuacct/cpu.cfs_"


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [1.5]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a.slice/b", {"a.slice/cpu.max": "50000 100000", "a.slice/b/cpu.max": "max 1"}, [0.5]),
        ("3:cpu,cpuacct:/docker/x", {V1 + "quota_us": "200000", V1 + "period_us": "100000"}, [2]),
        ("3:cpu,cpuacct:/", {V1 + "quota_us": "-1", V1 + "period_us": "100000"}, []),
    ],
)
def test_quotas_are_read(tmp_path, membership, files, quotas):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quotas(tmp_path) == quotas


@pytest.mark.parametrize(("quotas", "expected"), [([], 32), ([0.5], 1), ([8, 2.5], 3), ([64], 32)])
def test_the_quota_bounds_the_cores(monkeypatch, quotas, expected):
    monkeypatch.setattr(threads.os, "process_cpu_count", lambda: 32)
    monkeypatch.setattr(threads, "cpu_quotas", lambda _: quotas)
    assert threads.cores() == expected
