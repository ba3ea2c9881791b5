"""The demo from a built wheel, away from the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile

from tests.support import ROOT, cli


def test_the_demo_runs_from_a_wheel_beside_a_users_own_modules(tmp_path):
    uv = [sys.executable, "-m", "uv", "--quiet", "--offline"]
    build = ["build", "--no-build-isolation", "--python", sys.executable, "-o", tmp_path, ROOT]
    subprocess.run([*uv, *build], check=True)  # the wheel is made from the sdist, so both count
    [wheel] = tmp_path.glob("*.whl")
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"aspects_db"}

    # The new environment borrows the dependencies, but not the editable install's .pth file.
    python = tmp_path / "venv" / "bin" / "python"
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([*uv, "pip", "install", "--no-deps", "--python", python, wheel], check=True)
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    (home := tmp_path / "home").mkdir()
    for name in ("pipeline", "db", "flows", "data", "thesaurus"):
        (home / f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")
    done = subprocess.run(
        [python.with_name("aspects-db"), "demo"],
        cwd=home,
        env=os.environ | {"FLICKR_API_KEY": "my-own-key"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    workspace = home / "aspects-db-demo"
    for words in ("generated", "scripted", "Funnel", "aspect F1", f"{workspace}/releases/v1"):
        assert words in done.stdout
    cli("verify", workspace / "releases" / "v1")
    assert "generated" in (workspace / "releases" / "v1" / "README.md").read_text()
    models = json.loads((workspace / "baselines" / "v1" / "results.json").read_text())["models"]
    assert models["logistic_noun_specific"]["polarity_accuracy"] > 0.7
    assert models["logistic_noun_agnostic"]["zero_shot_accuracy"] > 0.6
