import os

import pytest
from hypothesis import HealthCheck, settings

from aspects_db.workspace import Workspace
from tests.support import SPEC

os.environ.update(
    DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false", HF_HUB_DISABLE_TELEMETRY="1"
)
for name in list(os.environ):
    if name.startswith(("FLICKR_", "ASPECTS_DB_", "PREFECT_API_")):
        del os.environ[name]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def make_workspace(tmp_path):
    def make(spec=SPEC, name="workspace"):
        return Workspace.create(tmp_path / name, spec)

    return make


@pytest.fixture
def workspace(make_workspace):
    return make_workspace()
