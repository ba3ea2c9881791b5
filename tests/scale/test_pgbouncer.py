import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from aspects_db.db.crawl import claim_call
from aspects_db.db.database import Database
from tests.photos import TWO_CELLS, add_photos, release
from tests.scale import services
from tests.support import eventually, require


@pytest.fixture
def direct(postgres):
    return postgres.new_database()


@pytest.fixture(params=["session", "transaction"])
def pooled(request, direct):
    require(services.pgbouncer_program(), "needs PgBouncer")
    with services.pgbouncer(direct, request.param) as url:
        yield url


def test_a_release_is_the_same_as_on_sqlite(pooled, workspace, make_workspace, configure):
    behind = configure(make_workspace(name="pooled"), ASPECTS_DB_DATABASE_URL=pooled)
    for one in workspace, behind:
        add_photos(one, TWO_CELLS)
    columns = ["photo_id", "noun", "aspect", "polarity", "split", "sha256"]
    assert release(behind).manifest[columns].equals(release(workspace).manifest[columns])


def test_the_budget_holds(pooled):
    database = Database(pooled)

    def claim(_):
        with database.write() as connection:
            return claim_call(connection, 25, 1000.0) is None

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(claim, range(80))) == 25


def test_a_lock_keeps_out_others_until_it_ends(pooled):
    first, second, waiting = Database(pooled), Database(pooled), threading.Event()

    def take_turn():
        with second.lock("build", waiting.set):
            pass

    with ThreadPoolExecutor(1) as threads:
        with first.lock("build", pytest.fail):
            turn = threads.submit(take_turn)
            eventually(lambda: waiting.is_set() or turn.done())
            assert not turn.done()
        turn.result(60)
    with first.lock("build", pytest.fail):
        pass


def test_a_lock_outlasts_the_servers_timeouts_and_holds_up_no_vacuum(direct):
    with psycopg.connect(direct, autocommit=True) as admin:
        admin.execute(
            f"ALTER DATABASE {admin.info.dbname} SET idle_in_transaction_session_timeout=500"
        )
        with Database(direct, as_it_is=True).lock("build", pytest.fail):
            admin.execute("SELECT pg_sleep(0.7)")
            holders = admin.execute(
                "SELECT backend_xmin FROM pg_locks JOIN pg_stat_activity USING (pid) "
                "WHERE locktype = 'advisory' AND datname = current_database()"
            )
            assert holders.fetchall() == [(None,)]


def test_a_writer_that_vanishes_is_noticed_within_a_minute(direct):
    with Database(direct).write() as connection:
        idle, interval, count = (
            int(connection.exec_driver_sql(f"SHOW tcp_keepalives_{name}").scalar())
            for name in ("idle", "interval", "count")
        )
    assert idle + interval * count <= 60
