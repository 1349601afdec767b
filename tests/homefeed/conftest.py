import inspect
from collections.abc import AsyncIterator, Iterator

import pytest

import homefeed


class Awaited:
    """Lets one test drive either client: every call is awaited, and an iterator comes back as a list."""

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            result = getattr(self._client, name)(*args, **kwargs)
            if isinstance(self._client, homefeed.Client):
                return list(result) if isinstance(result, Iterator) else result
            if isinstance(result, AsyncIterator):
                return [item async for item in result]
            assert inspect.iscoroutine(result)
            return await result

        return call


@pytest.fixture(params=[homefeed.Client, homefeed.AsyncClient])
async def connect(request):
    """Makes clients of one kind, then of the other."""
    clients = []

    def connect(address, **options):
        clients.append(Awaited(request.param(address, **options)))
        return clients[-1]

    yield connect
    for client in clients:
        await client.close()
