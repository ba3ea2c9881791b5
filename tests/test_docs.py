import re
import subprocess
import sys

import click
import pytest

from aspects_db.cli import main
from aspects_db.spec import Spec
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


@pytest.mark.parametrize(("name", "command"), list(commands(main)), ids=lambda x: str(x)[:20])
def test_every_command_and_flag_is_documented(name, command):
    assert f"`{name}" in (ROOT / "docs" / "commands.md").read_text()
    flags = [flag for option in command.params for flag in option.opts if flag.startswith("--")]
    assert [flag for flag in flags if flag not in MANUAL] == []


def test_every_spec_key_is_documented():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("spec.md", "baselines.md"))
    tables = [getattr(field.annotation, "model_fields", {}) for field in Spec.model_fields.values()]
    assert [key for table in tables for key in table if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_sections_name_a_heading(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text())
    assert [
        one for one in links if one[1] not in anchors(page.parent / (one[0] or page.name))
    ] == []


def test_help_imports_nothing_heavy():
    script = "import sys, aspects_db.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"prefect", "pandas", "numpy", "sqlalchemy", "pydantic", "nltk"} & set(loaded)
