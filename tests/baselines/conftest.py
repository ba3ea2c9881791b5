import pytest

from aspects_db.db.photos import Photo
from aspects_db.sandbox import Generated
from aspects_db.workspace import Workspace
from tests.features.models import cache, no_extra, tiny_resnet  # noqa: F401
from tests.photos import release, store
from tests.support import SPEC, cli


@pytest.fixture(scope="session")
def trunk(tmp_path_factory):
    return tiny_resnet(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Four cells of generated, learnable pictures, with cat/age withheld for zero-shot."""
    folder = tmp_path_factory.mktemp("baselines")
    workspace = Workspace.create(folder / "work #1", SPEC + '[release]\nzero_shot = ["cat/age"]')
    photos = []
    for noun, name in enumerate(["dog", "cat"]):
        for aspect, words in enumerate([("young", "old"), ("small", "big")]):
            for polarity, word in zip((-1, 1), words, strict=True):
                for number in range(len(photos), len(photos) + 20):
                    file = folder / f"{number}.jpg"
                    file.write_bytes(Generated(number, noun, aspect, 2, polarity).jpeg())
                    tags = frozenset([word + name])
                    photos.append(Photo("table", f"<i>{number}", tags, file=str(file)))
    store(workspace, photos)
    return release(workspace)


@pytest.fixture(scope="session")
def out(released, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    cli("baselines", released.path, "--out", out)
    return out
