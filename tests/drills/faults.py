"""The faults. Each breaks something, says what else must hold, and leaves the deployment whole."""

import asyncio
import resource
import signal
from collections import Counter
from contextlib import contextmanager
from time import monotonic

import psutil

import homefeed
from tests.drills.ledger import Session
from tests.drills.stepping_clock import STEP_MS
from tests.waiting import eventually, wait_until

OUTAGE_SECONDS, _SHORT_SECONDS = 10, 4


async def workers_killed(drill):
    """Both, since a job doesn't say which of them has it."""
    redis, workers = drill.deployment.redis, drill.deployment.workers
    [queue] = redis.call("KEYS", "*:queue:*small")

    def caught_with_jobs():
        if redis.call("XPENDING", queue, "workers")[0]:
            with frozen(*(worker.process for worker in workers)):
                if jobs := redis.call("XPENDING", queue, "workers")[0]:
                    for worker in workers:
                        worker.stop(signal.SIGKILL)
                return jobs
        return 0

    jobs = await asyncio.to_thread(wait_until, caught_with_jobs)
    killed = monotonic()
    await drill.restart_processes()
    await drill.recover(killed)
    drill.also(f"jobs that were taken and not done: {jobs}", jobs)


async def server_killed(drill):
    traffic, (doomed, other) = drill.traffic, drill.clients
    opened = [await traffic.page(Session(viewer), doomed, page_size=5) for viewer in traffic.viewers]
    posting = [asyncio.create_task(traffic.post(traffic.authors[0], doomed)) for _ in range(100)]
    await asyncio.wait(posting, return_when=asyncio.FIRST_COMPLETED)
    drill.deployment.servers[0].stop(signal.SIGKILL)
    killed, traffic.clients = monotonic(), [other]
    cut = (await asyncio.gather(*posting)).count(None)
    continued = 0
    for page, session in opened:
        went_on = session
        while page and page.next_cursor:
            page, went_on = await traffic.page(went_on, cursor=page.next_cursor)
        continued += went_on is session and len(session.pages) > 1 and session.pages[-1].is_last
    await drill.recover(killed)
    drill.also(f"writes cut short: {cut}", cut)
    drill.also(f"the other server continued {continued} of {len(opened)} sessions", continued == len(opened))
    await drill.restart_processes()


async def ranker_killed(drill):
    traffic = drill.traffic
    drill.deployment.ranker.stop(signal.SIGKILL)
    killed = monotonic()
    await eventually(lambda: traffic.degradations["RANKER_FAILED"])
    await drill.restart_processes()
    await drill.recover(killed)
    drill.also(f"sessions restarted: {traffic.restarts}", not traffic.restarts)
    reads_kept_answering(drill)


async def redis_flushed(drill):
    await take_away(drill)
    drill.deployment.flush_redis()
    await drill.recover()
    reads_kept_answering(drill)


async def redis_from_old_dump(drill):
    redis = drill.deployment.redis
    post = await _cached_post(drill)
    redis.call("SAVE")
    await take_away(drill, post)
    await asyncio.sleep(_SHORT_SECONDS / 2)
    redis.kill()
    await asyncio.to_thread(redis.start)
    (drill.deployment.folder / "redis/dump.rdb").unlink()
    await drill.recover()
    loaded = int(_info(redis, "persistence")["rdb_last_load_keys_loaded"])
    drill.also(f"old keys loaded: {loaded}", loaded)
    reads_kept_answering(drill)


async def redis_frozen(drill):
    await take_away(drill)
    with frozen(drill.deployment.redis.process):
        await asyncio.sleep(OUTAGE_SECONDS)
    await drill.recover()
    reads_kept_answering(drill, saying="REDIS_UNAVAILABLE")


async def redis_out_of_memory(drill):
    """First it refuses writes, and then it evicts."""
    redis = drill.deployment.redis
    await take_away(drill)
    for policy in ("noeviction", "volatile-lru"):
        limit = int(_info(redis, "memory")["used_memory"]) - 50_000
        redis.call("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", limit if "lru" in policy else 1)
        await asyncio.sleep(_SHORT_SECONDS)
    redis.call("CONFIG", "SET", "maxmemory", 0)
    await drill.recover()
    evicted = int(_info(redis, "stats")["evicted_keys"])
    drill.also(f"keys evicted: {evicted}", evicted)
    reads_kept_answering(drill, saying="REDIS_UNAVAILABLE")


async def redis_primary_killed(drill):
    """Its replica is cut off first, and so is promoted with the deleted post and without the blocks."""
    cluster, traffic = drill.deployment.redis, drill.traffic
    post = await _cached_post(drill)
    pattern = f"*:p:{traffic.ledger.posts[post].id}"
    primary = next(node for node in cluster.nodes if node.is_primary and node.call("KEYS", pattern))
    replica = cluster.replica_of(primary)
    await eventually(lambda: replica.call("KEYS", pattern))
    with frozen(replica.process):
        primary.call("CLIENT", "KILL", "TYPE", "replica")
        await take_away(drill, post)
        primary.kill()
    killed = monotonic()
    drill.also("the replica still had the deleted post", replica.call("KEYS", pattern))
    await drill.recover(killed)
    feeds = [(await traffic.page(Session(viewer), page_size=200))[0] for viewer in traffic.viewers]
    shown = {each for page in feeds if page for item in page.items for each in (item.post.author_id, item.post.text)}
    drill.also("the delete and the blocks stayed in force", all(feeds) and not shown & {post, traffic.authors[1]})
    reads_kept_answering(drill)
    await asyncio.to_thread(lambda: (primary.start(), cluster.settle()))


async def store_down(drill):
    await take_away(drill)
    with frozen(*drill.deployment.cassandra):
        await asyncio.sleep(OUTAGE_SECONDS)
    await drill.recover()
    _writes_failed_clearly(drill)


async def disk_full(drill):
    """No process may write to any file, its log included."""
    processes = [psutil.Process(each.process.pid) for each in drill.deployment.processes]
    _, hard = before = resource.getrlimit(resource.RLIMIT_FSIZE)
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (0, hard))
    await asyncio.sleep(_SHORT_SECONDS)
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, before)
    await drill.recover()
    _writes_failed_clearly(drill)
    reads_kept_answering(drill)


async def clock_steps_back(drill):
    traffic, process = drill.traffic, drill.deployment.servers[1].process
    process.send_signal(signal.SIGUSR1)
    stepped, refused, taken = monotonic(), 0, 0
    # It passes through the same milliseconds again, in which it has issued IDs already.
    while not taken or monotonic() < stepped + 2 * STEP_MS / 1000:
        post = await traffic.post(traffic.authors[0], drill.clients[1])
        refused, taken = refused + (not post), taken + bool(post and refused)
        assert monotonic() < stepped + 60, "the server never refused a write and then took one"
        await asyncio.sleep(0.1)
    await drill.recover(stepped)
    process.send_signal(signal.SIGUSR2)
    ids = Counter(post.id for post in traffic.ledger.posts.values() if post.id)
    drill.also(f"{len(ids)} of {ids.total()} IDs were distinct", len(ids) == ids.total())
    _writes_failed_clearly(drill)


@contextmanager
def frozen(*processes):
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


async def _cached_post(drill):
    """A post that Redis has cached, and that every viewer's feed has shown."""
    traffic = drill.traffic
    post = await eventually(lambda: traffic.post(traffic.authors[0]))
    await drill.until_healthy()
    for viewer in traffic.viewers:
        await traffic.page(Session(viewer), order=homefeed.FEED_ORDER_CHRONOLOGICAL, page_size=200)
    # Busy traffic may have pushed it off those pages.
    await eventually(lambda: traffic.clients[0].get_post(traffic.viewers[0], post), ignoring=homefeed.HomefeedError)
    return post


async def take_away(drill, post=None):
    """A post is deleted and every viewer blocks an author, each acknowledged."""
    traffic = drill.traffic
    post = post or await _cached_post(drill)
    blocks = (eventually(lambda each=viewer: traffic.block(each, traffic.authors[1])) for viewer in traffic.viewers)
    await asyncio.gather(eventually(lambda: traffic.delete(post)), *blocks)


def _info(redis, section):
    return dict(line.split(":", 1) for line in redis.call("INFO", section).decode().splitlines() if ":" in line)


def reads_kept_answering(drill, saying=None):
    failed, said = drill.traffic.failed_reads, drill.traffic.degradations[saying]
    drill.also(f"reads that failed: {dict(failed) or 0}", not failed)
    if saying:
        drill.also(f"pages that said {saying}: {said}", said)


def failed_writes(drill):
    """Without the likes, replies and reposts that were rightly refused, as after a delete or a block."""
    refusals = ("INVALID_ARGUMENT", "NOT_FOUND")
    return {status: count for status, count in drill.traffic.failed_writes.items() if status not in refusals}


def _writes_failed_clearly(drill):
    failed = failed_writes(drill)
    drill.also(f"writes failed clearly: {failed}", failed.keys() == {"UNAVAILABLE"})
