"""The device setting, and the one thread that may drive an accelerator."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from aspects_db.pipeline.features import extract_features
from tests.features.models import need_torch, pictures, tiny_resnet
from tests.support import cli


@pytest.fixture
def apple_gpu(trunk, monkeypatch):
    """A stand-in that computes on the CPU. It lists the thread of each transfer to it.

    It needs `trunk` to have imported timm, which cannot be done while torch is altered.
    """
    torch, threads = need_torch(), []

    def on_cpu(value):
        if isinstance(value, torch.device) and value.type == "mps":
            threads.append(threading.current_thread())
            return torch.device("cpu")
        return value

    def redirected(function):
        return lambda *given, **named: function(
            *map(on_cpu, given), **{name: on_cpu(value) for name, value in named.items()}
        )

    monkeypatch.delenv("ASPECTS_DB_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for owner, name in (torch.Tensor, "to"), (torch.nn.Module, "to"), (torch, "as_tensor"):
        monkeypatch.setattr(owner, name, redirected(getattr(owner, name)))
    return threads


def baselines(released, out, *flags, workspace=".", status=0):
    flags = [*flags, "--models", "mlp_10", "--seeds", 1, "--zero-shot", "none"]
    return cli("-w", workspace, "baselines", released.path, "--out", out, *flags, status=status)


def test_one_thread_drives_an_accelerator(released, tmp_path, apple_gpu):
    trunk = tiny_resnet(tmp_path / "resnet")
    flags = ["--features", trunk, "--xresnet-trunk", trunk, "--models", "xresnet_asp_pol"]
    baselines(released, tmp_path / "out", *flags)
    assert set(apple_gpu) == {threading.current_thread()}


def test_the_threads_of_a_worker_take_turns(tmp_path, apple_gpu):
    model = tiny_resnet(tmp_path / "resnet")
    parts = [pictures(tmp_path, 64, start) for start in (0, 64)]
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda files: extract_features(model, files), parts))
    assert sum(one is not next_one for one, next_one in pairwise(apple_gpu)) <= 1


def test_the_setting_keeps_work_off_the_accelerator(released, tmp_path, apple_gpu):
    (tmp_path / ".env").write_text("ASPECTS_DB_DEVICE=CPU\n")
    out, image = tmp_path / "out", released.files[0]
    baselines(released, out, "--features", tiny_resnet(tmp_path / "resnet"), workspace=tmp_path)
    cli("-w", tmp_path, "predict", out, image, "--noun", "dog")
    assert apple_gpu == []


@pytest.mark.parametrize("device", ["cuda", "gpu"])
def test_an_absent_device_is_refused_at_once(released, tmp_path, apple_gpu, monkeypatch, device):
    monkeypatch.setenv("ASPECTS_DB_DEVICE", device)
    assert "auto, mps, cpu." in baselines(released, tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()
