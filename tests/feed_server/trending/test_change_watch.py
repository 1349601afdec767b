from feed_server.app.core import open_core
from feed_server.workers.change_watch import ChangeWatch
from feed_storage.records.changes import Change, Stale
from tests.in_process import running
from tests.waiting import eventually


async def test_another_processs_change_is_reported_and_then_the_watch_rests(tmp_path):
    async with running(tmp_path) as app, open_core(app.core.settings) as other:
        watch, stale = ChangeWatch(app.core.store.outbox, app.core.progress), Stale(profiles=[1])
        assert not await watch.has_changes()
        await other.committer.commit(stale, lambda change: other.store.actions.record([], Change(change, stale)))
        assert await watch.has_changes()

        async def is_resting():
            return not await watch.has_changes()

        await eventually(is_resting)
