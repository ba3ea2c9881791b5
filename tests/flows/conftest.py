import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support import ROOT


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The `aspects-db` program of a built wheel, away from the checkout."""
    tmp_path = tmp_path_factory.mktemp("installed")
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
    return python.with_name("aspects-db")
