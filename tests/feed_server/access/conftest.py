import pytest_asyncio

from tests.guarded import guarded


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def app(tmp_path_factory):
    async with guarded(tmp_path_factory.mktemp("guarded"), viewer_quota=100) as app:
        yield app
