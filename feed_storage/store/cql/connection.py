"""A driver session with our policies, and the driver's errors as ours."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cassandra
from cassandra import ConsistencyLevel
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable, Session
from cassandra.connection import ConnectionException, EndPoint
from cassandra.policies import ConstantReconnectionPolicy, DCAwareRoundRobinPolicy, RetryPolicy, TokenAwarePolicy
from cassandra.protocol import ErrorMessage
from cassandra.query import tuple_factory

from feed_storage.errors import Invalid, NotAllowed, Unavailable
from feed_storage.store.cql_url import CqlUrl

_RECONNECT_SECONDS = 0.5
_HEARTBEAT_SECONDS = 5
_OUTAGES = (
    *(NoHostAvailable, ConnectionException, ErrorMessage, OSError),
    *(cassandra.OperationTimedOut, cassandra.RequestExecutionException, cassandra.UnresolvableContactPoints),
)


class _RetryWhatIsSafe(RetryPolicy):  # type: ignore[misc]
    """The driver's own policy sends even a conditional write again after a broken connection."""

    def on_request_error(self, query: Any, consistency: int, error: Exception, retry_num: int) -> tuple[int, None]:
        return (self.RETRY_NEXT_HOST if query and query.is_idempotent and not retry_num else self.RETHROW), None


@contextmanager
def our_errors() -> Iterator[None]:
    try:
        yield
    except cassandra.Unauthorized as error:
        raise NotAllowed(f"the store's user lacks a permission: {error}") from error
    except _OUTAGES as error:
        raise Unavailable(f"the store is unavailable: {str(error) or 'it did not answer in time'}") from error


def connect(url: CqlUrl) -> Session:
    """Close it with `session.cluster.shutdown()`."""
    # It warns of every attempt to reconnect. Callers report outages once, as `Unavailable`.
    logging.getLogger("cassandra").setLevel(logging.CRITICAL)
    profile = ExecutionProfile(
        load_balancing_policy=TokenAwarePolicy(DCAwareRoundRobinPolicy(url.datacenter)),
        retry_policy=_RetryWhatIsSafe(),
        consistency_level=ConsistencyLevel.LOCAL_QUORUM,
        serial_consistency_level=ConsistencyLevel.LOCAL_SERIAL,
        request_timeout=url.timeout,
        row_factory=tuple_factory,
    )
    tls = _tls(url) if url.tls else None
    with our_errors():
        cluster = Cluster(
            list(url.hosts),
            port=url.hosts[0][1],
            protocol_version=4,
            auth_provider=PlainTextAuthProvider(url.user, url.password) if url.user else None,
            ssl_context=tls,
            connection_class=_checking_names(url) if tls else None,
            execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            reconnection_policy=ConstantReconnectionPolicy(_RECONNECT_SECONDS, max_attempts=None),
            connect_timeout=url.timeout,
            control_connection_timeout=url.timeout,
            idle_heartbeat_interval=_HEARTBEAT_SECONDS,
            idle_heartbeat_timeout=max(_HEARTBEAT_SECONDS, url.timeout),
        )
    try:
        session = cluster.connect()
    except _OUTAGES as error:
        cluster.shutdown()
        causes = list(getattr(error, "errors", {}).values()) or [error]
        if any(isinstance(cause, cassandra.AuthenticationFailed) for cause in causes):
            raise Invalid(f"setting store_url: {url} refused the user and password") from None
        known = {host.datacenter for host in cluster.metadata.all_hosts() if host.datacenter}
        if url.datacenter and known and url.datacenter not in known:
            raise Invalid(f"setting store_url: datacenter must be one of: {', '.join(sorted(known))}") from None
        # A name may also have an address where nothing listens, which is the less telling cause.
        cause = min(causes, key=lambda each: isinstance(each, ConnectionRefusedError))
        raise Unavailable(f"can't reach the store at {url}: {cause}") from None
    # Where order matters, a statement names its own timestamp. The rest take the store's clock, never ours.
    session.use_client_timestamp = False
    return session


def _checking_names(url: CqlUrl) -> type:
    """Accepts a certificate for any of the URL's hosts, or for the node's own address.

    The driver knows nodes only by their addresses, and TLS checks one name at a time.
    """

    class Checking(Cluster.connection_class):  # type: ignore[misc]
        @classmethod
        def factory(cls, endpoint: EndPoint, *arguments: Any, **options: Any) -> Any:
            *names, last = dict.fromkeys([*(host for host, _ in url.hosts), endpoint.address])
            for name in names:
                try:
                    return super().factory(endpoint, *arguments, **options | {"ssl_options": {"server_hostname": name}})
                except OSError as error:
                    if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                        raise
            return super().factory(endpoint, *arguments, **options | {"ssl_options": {"server_hostname": last}})

    return Checking


def _tls(url: CqlUrl) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=url.ca)
        if url.cert:
            context.load_cert_chain(url.cert, url.key)
    except OSError as error:
        raise Invalid(f"setting store_url: can't use the files named by ca, cert and key: {error}") from error
    return context
