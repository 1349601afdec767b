"""The child processes that render images: their caps, their turns and their end."""

import asyncio
import signal
import sys
from contextlib import closing
from functools import cache

import psutil
import pytest
from PIL import Image

from feed_server.media.images.pool import SLOTS, Caps, RenderPool
from feed_storage.errors import Invalid, Unavailable
from tests.pictures import encoded, photo
from tests.waiting import eventually


@cache
def costly():
    """Within every limit that a header can show, but it takes hundreds of megabytes and many seconds."""
    whole = encoded(Image.new("L", (12_000, 12_000)), "JPEG", progressive=True)
    return whole[:-2] + whole[whole.rindex(b"\xff\xda") : -2] * 90 + whole[-2:]


async def render(pool, content, account=1):
    async def read():
        return content

    return await pool.render(account, read)


async def processes_at_work(parent=None):
    """The supervisor and its child."""

    async def find():
        for child in psutil.Process(parent).children():
            if "feed_server.media.images.supervisor" in child.cmdline() and (forked := child.children()):
                return child, forked[0]
        return None

    return await eventually(find, ignoring=psutil.NoSuchProcess)


async def all_end(processes):
    async def have_ended():
        return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)

    await eventually(have_ended, ignoring=psutil.NoSuchProcess)


@pytest.mark.parametrize(
    ("caps", "cause"), [(Caps(cpu_seconds=1), "limit of 1 seconds"), (Caps(memory_mib=150), "limit of 150 MiB")]
)
async def test_an_image_over_a_cap_is_refused_and_the_next_is_rendered(caps, cause):
    with closing(RenderPool(caps)) as pool:
        with pytest.raises(Invalid, match=cause):
            await render(pool, costly())
        assert [each.name for each in await render(pool, photo())] == ["small", "medium", "large"]


async def test_an_account_has_one_slot_however_many_images_it_brings():
    begun, release = [], asyncio.Event()

    async def read():
        begun.append(1)
        await release.wait()
        return photo()

    with closing(RenderPool()) as pool:
        flood = asyncio.gather(*(pool.render(1, read) for _ in range(SLOTS + 1)))
        await asyncio.sleep(0)
        assert await render(pool, photo(), account=2)
        assert len(begun) == 1
        release.set()
        assert all(await flood)


@pytest.mark.parametrize(
    ("victim", "how", "error"),
    [(0, signal.SIGKILL, Unavailable), (1, signal.SIGKILL, Unavailable), (1, signal.SIGSEGV, Invalid)],
)
async def test_a_process_that_dies_is_replaced_and_only_a_crash_fails_the_image(victim, how, error):
    with closing(RenderPool()) as pool:
        rendering = asyncio.create_task(render(pool, costly()))
        processes = await processes_at_work()
        processes[victim].send_signal(how)
        with pytest.raises(error):
            await rendering
        await all_end(processes[1:])
        assert await render(pool, photo())
    await all_end(processes)


async def test_a_decoder_that_hangs_is_an_outage():
    with closing(RenderPool(Caps(wall_seconds=0))) as pool, pytest.raises(Unavailable, match="too busy"):
        await render(pool, costly())


SERVER = """
import asyncio, pathlib, sys
from feed_server.media.images.pool import RenderPool
asyncio.run(RenderPool().render(1, lambda: asyncio.to_thread(pathlib.Path(sys.argv[1]).read_bytes)))
"""


async def test_the_processes_end_with_a_server_that_is_killed(tmp_path):
    (path := tmp_path / "costly.jpg").write_bytes(costly())
    server = await asyncio.create_subprocess_exec(sys.executable, "-c", SERVER, path)
    try:
        processes = await processes_at_work(server.pid)
        # So that it can't end merely by finishing its work.
        processes[1].suspend()
    finally:
        server.kill()
        await server.wait()
    await all_end(processes)
