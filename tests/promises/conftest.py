import pytest

from tests.in_process import running


@pytest.fixture
async def app(tmp_path):
    async with running(tmp_path / "data") as app:
        yield app
