"""A bare `grpc.aio` server on uvloop, whose `GetFeed` does nothing. It runs until its standard input closes."""

import asyncio
import sys

import grpc
import uvloop


async def _nothing(request: bytes, context: object) -> bytes:
    return b""


async def _serve() -> None:
    server = grpc.aio.server()
    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {"GetFeed": grpc.unary_unary_rpc_method_handler(_nothing)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("homefeed.v1.FeedService", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await server.stop(None)


if __name__ == "__main__":
    uvloop.run(_serve())
