import pytest

from tests.features.models import cache, no_extra, tiny_resnet  # noqa: F401


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    return tiny_resnet(tmp_path_factory.mktemp("resnet"))
