"""PostgreSQL, PgBouncer, an S3 server and Dask, each a real process on loopback."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support import eventually, free_port

PASSWORD = "hunter2"
_numbers = itertools.count()
_UNPRIVILEGED = "nobody" if os.geteuid() == 0 else None  # PostgreSQL and PgBouncer refuse root


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*arguments):
    command = [sys.executable, "-P", "-m", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Nothing of the product's settings: a worker must get them from whoever sends it work.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ASPECTS", "AWS"))}
    with subprocess.Popen(command, env=environment, cwd=tempfile.gettempdir(), **quiet) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGKILL)


def postgres_programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return found[0] and Path(found[0]).parent


class Postgres:
    def __init__(self, folder):
        self._data, self._port = folder / "data", free_port()
        (folder / "password").write_text(PASSWORD)
        if _UNPRIVILEGED:
            shutil.chown(folder, _UNPRIVILEGED)
        self._run(
            "initdb", "-U", "me", "-A", "scram-sha-256", "--pwfile", "password", "-N", "-E", "UTF8"
        )

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-t", "180", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode", "immediate")

    def url(self, name):
        return f"postgresql://me:{PASSWORD}@127.0.0.1:{self._port}/{name}"

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE test{(number := next(_numbers))}")
        return self.url(f"test{number}")

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, *arguments, "-D", self._data]
        subprocess.run(
            command,
            user=_UNPRIVILEGED,
            cwd=self._data.parent,
            check=True,
            stdout=subprocess.DEVNULL,
        )


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()


def pgbouncer_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def pgbouncer(url, pool_mode):
    """Yield the address of the same database through PgBouncer."""
    upstream, port = urlsplit(url).port, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"me" "{PASSWORD}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={upstream}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = users\npool_mode = {pool_mode}\n"
            "server_round_robin = 1\n"  # so that a client meets other sessions, as under load
        )
        command = [pgbouncer_program(), "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=folder, user=_UNPRIVILEGED) as process:
            try:
                eventually(lambda: _listens(port) or process.poll() is not None)
                yield url.replace(f":{upstream}/", f":{port}/")
            finally:
                process.kill()


@contextmanager
def s3_server():
    """Yield its settings."""
    port = free_port()
    with running("moto.server", "--host", "127.0.0.1", "--port", port):
        eventually(lambda: _listens(port))
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
        }


class Dask:
    def __init__(self, stack, folder):
        self._stack, self._file, self.workers = stack, folder / "scheduler.json", []
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        self._local = [*local, "--scheduler-file", self._file]
        self.scheduler = stack.enter_context(
            running("dask", "scheduler", "--port", 0, *self._local)
        )
        eventually(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        self.address = json.loads(self._file.read_text())["address"]

    def scale(self, workers):
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        for _ in range(workers - len(self.workers)):
            worker = running("dask", "worker", "--no-nanny", "--nthreads", 1, *self._local)
            self.workers.append(self._stack.enter_context(worker))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=180)


@contextmanager
def dask_cluster(workers):
    with ExitStack() as stack:
        cluster = Dask(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        cluster.scale(workers)
        yield cluster
