"""Downloads on one Dask worker and on two, where the server's delay is the limit.

python -m benchmarks.workers
"""

import os
import tempfile
import time
from pathlib import Path

from aspects_db.db.photos import Photo, save_photos
from aspects_db.flows.cluster import at_scale
from aspects_db.pipeline.images import fetch_images
from aspects_db.sandbox import Generated
from aspects_db.workspace import Workspace
from benchmarks.downloads import SPEC, Server
from tests.scale.services import dask_cluster, postgres_server

IMAGES, WARM_UP, DELAY = 4096, 1024, 1.0


def main() -> None:
    server, rates = Server([Generated(n).jpeg() for n in range(WARM_UP + IMAGES)]), []
    photos = [
        Photo("table", str(n), frozenset(), image_url=url) for n, url in enumerate(server.urls)
    ]
    with postgres_server() as postgres, dask_cluster(1) as dask:
        for workers in 1, 2:
            dask.scale(workers)
            os.environ["ASPECTS_DB_DASK_ADDRESS"] = dask.address
            os.environ["ASPECTS_DB_DATABASE_URL"] = postgres.new_database()
            with tempfile.TemporaryDirectory() as folder, at_scale(Path(folder)):
                workspace = Workspace.create(Path(folder), SPEC)
                with workspace.database.write() as connection:
                    save_photos(connection, photos)
                server.delay = 0
                fetch_images(workspace, range(1, WARM_UP + 1))  # the workers load their code
                server.delay, started = DELAY, time.perf_counter()
                fetch_images(workspace, range(WARM_UP + 1, len(photos) + 1))
                rates.append(IMAGES / (time.perf_counter() - started))
            print(f"{workers} worker(s): {rates[-1]:.0f} images a second")
    print(f"{rates[1] / rates[0]:.2f} times as many, at {DELAY:g} s of delay")


if __name__ == "__main__":
    main()
