"""A baseline in a process of its own, which is spoken to in lines and ends when its input does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from benchmarks.results import require


@dataclass(frozen=True)
class Child:
    pid: int
    _input: asyncio.StreamWriter
    _output: asyncio.StreamReader

    async def line(self) -> str:
        require(line := await self._output.readline(), "a baseline's process ended: its reason is above")
        return line.decode().strip()

    async def ask(self, question: object) -> str:
        self._input.write(f"{question}\n".encode())
        return await self.line()


@asynccontextmanager
async def child(*command: object) -> AsyncIterator[Child]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*map(str, command), stdin=pipe, stdout=pipe, limit=2**24)
    assert process.stdin and process.stdout
    try:
        yield Child(process.pid, process.stdin, process.stdout)
    finally:
        process.stdin.close()
        await process.wait()
