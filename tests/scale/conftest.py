import uuid

import pytest
import requests

from tests.scale import services
from tests.support import require


@pytest.fixture(scope="session")
def postgres():
    require(services.postgres_programs(), "needs PostgreSQL's server")
    with services.postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def s3_settings():
    with services.s3_server() as settings:
        yield settings


@pytest.fixture
def s3(s3_settings):
    """The settings for a new bucket."""
    bucket = uuid.uuid4().hex
    requests.put(f"{s3_settings['AWS_ENDPOINT_URL']}/{bucket}", timeout=60).raise_for_status()
    return s3_settings | {"ASPECTS_DB_IMAGES_URL": f"s3://{bucket}/project"}


@pytest.fixture(scope="module")
def dask():
    with services.dask_cluster(workers=2) as cluster:
        yield cluster


@pytest.fixture
def configure():
    def write(workspace, settings=None, **more):
        lines = (f"{name}={value}\n" for name, value in ((settings or {}) | more).items())
        (workspace.root / ".env").write_text("".join(lines))
        return workspace

    return write
