"""A gRPC channel to a running server, with the API key and the TLS that the settings give."""

from typing import Any

import grpc

from feed_server.app.settings import Settings


def open_channel(settings: Settings, address: str) -> grpc.aio.Channel:
    from feed_server.app.access import api_key, channel_credentials

    key, credentials = api_key(settings), channel_credentials(settings)
    signers: list[Any] = [_UnarySigner(key), _StreamSigner(key)] if key else []
    if credentials:
        return grpc.aio.secure_channel(address, credentials, interceptors=signers)
    return grpc.aio.insecure_channel(address, interceptors=signers)


class _Signer:
    def __init__(self, key: str) -> None:
        self._metadata = grpc.aio.Metadata(("authorization", f"Bearer {key}"))

    async def _sign(self, continuation: Any, details: Any, request: Any) -> Any:
        return await continuation(details._replace(metadata=self._metadata), request)


class _UnarySigner(_Signer, grpc.aio.UnaryUnaryClientInterceptor):
    intercept_unary_unary: Any = _Signer._sign


class _StreamSigner(_Signer, grpc.aio.StreamUnaryClientInterceptor):
    intercept_stream_unary: Any = _Signer._sign
