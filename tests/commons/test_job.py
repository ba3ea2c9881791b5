"""From nothing to a release with no key, in processes of their own as a user runs them."""

import re
import shlex
import subprocess

import requests

from aspects_db.pipeline.release.format import read_manifest
from aspects_db.pipeline.sources.commons import crawl
from aspects_db.sandbox import Quirks
from aspects_db.workspace import Workspace
from tests.commons.support import COMMONS_SPEC, files
from tests.flickr.support import edited, stored
from tests.photos import release
from tests.support import COMMAND, ROOT, cli, eventually


def test_the_readmes_three_commands(serve, tmp_path, monkeypatch):
    sandbox = serve()
    sandbox.add(files(105, ["Old houses in Peru"]) + files(105, ["New houses"], 500, title="A"))
    sandbox.add(files(1, ["Nature"], 900, title="The new building"))
    for name in "COMMONS_CONTACT", "FLICKR_API_KEY":
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    block = re.search(r"aspects-db init .*--spec commons[^`]*", (ROOT / "README.md").read_text())
    init, doctor, run = (shlex.split(line, comments=True)[1:] for line in block[0].splitlines())
    cli(*init)
    study = Workspace.open(tmp_path / "study")
    edited(study, crawl={"calls_per_hour": 10**6, "downloads_per_second": 10**5})
    assert "knows you as you@example.org" in cli(*doctor).stdout
    with subprocess.Popen([*COMMAND, *run], stdout=subprocess.PIPE, text=True) as process:
        try:
            site = next(line for line in process.stdout if "Review them at" in line).split()[-1]
            assert requests.get(site).status_code == 200
            cli("-w", study.root, "approve", "--reviewer", "tester", "--accept-pending")
            assert str(study.releases_path / "v1") in process.communicate()[0]
        finally:
            process.terminate()
    assert process.returncode == 0
    assert "210 images in 1 cell" in cli("verify", study.releases_path / "v1").stdout
    assert all("you@example.org" in one.user_agent for one in sandbox.image_requests)


def test_failures_and_kills_give_the_same_release(make_workspace, workspace, serve):
    sandbox = serve(files(160))
    crawl(clean := make_workspace(COMMONS_SPEC, "clean"))
    expected = release(clean).manifest
    sandbox.quirks = Quirks(failure_rate=0.1, delay=0.02, commons_parts=True)

    def kill(command, log, after):
        log.clear()
        with subprocess.Popen([*COMMAND, "-w", workspace.root, command]) as process:
            eventually(lambda: len(log) >= after)
            process.kill()
        assert process.returncode < 0
        cli("-w", workspace.root, command)

    kill("crawl", sandbox.calls, 3)
    cli("-w", workspace.root, "approve", "--reviewer", "tester", "--accept-pending")
    kill("build", sandbox.image_requests, 50)
    assert stored(workspace) == stored(clean)
    assert read_manifest(workspace.releases_path / "v1").equals(expected)
