"""The certificate that both protocols serve."""

import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc

from feed_storage.errors import Invalid


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path
    # If set, every client must show a certificate that this authority signed.
    client_ca: Path | None = None

    def for_http(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            # Without a password, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise Invalid(f"settings tls_cert and tls_key: need a PEM chain and its plain key ({error})") from error
        if self.client_ca:
            try:
                context.load_verify_locations(self.client_ca)
            except OSError as error:
                raise Invalid(f"setting tls_client_ca: needs PEM certificates ({error})") from error
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def for_grpc(self) -> grpc.ServerCredentials:
        # gRPC would report a bad file as a port that it can't bind.
        self.for_http()
        authority = self.client_ca.read_bytes() if self.client_ca else None
        pair = (self.key.read_bytes(), self.certificate.read_bytes())
        return grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))
