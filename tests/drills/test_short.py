"""A few of the drills, with deadlines that a busy machine keeps."""

import numpy as np
import pytest

from feed_storage.archive.events import of_activity
from feed_storage.archive.writing import ArchiveWriter
from tests.drills import faults
from tests.drills.deployment import on_one_machine
from tests.drills.drill import run
from tests.drills.ledger import Session


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with on_one_machine(tmp_path_factory.mktemp("drills"), patience=60) as deployment:
        deployment.start()
        yield deployment


@pytest.mark.parametrize("fault", [faults.redis_from_old_dump, faults.workers_killed])
async def test_nothing_is_lost_repeated_or_leaked(deployment, fault):
    outcome = await run(fault, deployment, rebuilds=False)
    assert outcome.passed and outcome.done["writes"] > 90 and outcome.done["events"] and outcome.done["pages"], outcome


async def test_a_planted_loss_leak_and_repeat_are_caught(deployment):
    planted = {}

    async def tampering(drill):
        """Behind the ledger's back, one post is deleted, and Redis gets back another that was."""
        traffic, redis = drill.traffic, deployment.redis
        author, viewer, client = traffic.authors[0], traffic.viewers[0], drill.clients[0]
        planted.update(lost=await traffic.post(author), leaked=await traffic.post(author))
        await client.delete_post(author, planted["lost"])
        await drill.until_healthy()
        await client.get_post(viewer, planted["leaked"])
        [key] = redis.call("KEYS", f"*:p:{traffic.ledger.posts[planted['leaked']].id}")
        cached = redis.call("GET", key)
        await traffic.delete(planted["leaked"])
        await drill.until_healthy()
        redis.call("SET", key, cached)
        await traffic.page(Session(viewer), since_id=1, page_size=200)

        # The history gets a second copy of an event, which the features have counted once.
        async with deployment.open_core() as core:
            # An impression moves its viewer's features even if the traffic deletes its post.
            shown = (row for row in await core.history.all() if row.action == "impression")
            event = next(row for row in shown if row.request_id.startswith(traffic.name))
            writer = ArchiveWriter(core.store, core.history.catalogs, core.clock)
            await writer.add_restored(0, of_activity([event], np.array([-1])))
            planted["repeated"] = f"{event.request_id, event.post, event.action} in the history"

    outcome = await run(tampering, deployment)
    assert not outcome.passed
    assert {finding.split()[0] for finding in outcome.found.lost} == {planted["lost"]}
    assert {finding.split()[0] for finding in outcome.found.leaked} == {planted["leaked"]}
    assert outcome.found.repeated == [planted["repeated"]] and outcome.found.unequal
