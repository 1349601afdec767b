"""The state machine of tests/promises, on the CQL store."""

import os
from contextlib import ExitStack

from feed_storage.store.cql.schema import set_up
from feed_storage.store.cql_url import parse_url
from tests.cassandra import new_keyspace
from tests.kafka import with_topics
from tests.promises.machine import hold_to_the_promises

EXAMPLES = int(os.environ.get("PROMISES_EXAMPLES", "3"))
SEED = int(os.environ.get("PROMISES_SEED", "0"))


def test_the_promises_hold_on_cql(own_server, cql_server, kafka_server):
    # One of its own, as an erasure's tombstones would hide other tests' rows.
    with new_keyspace(cql_server) as keyspace:
        set_up(parse_url(keyspace.url))
        with with_topics(keyspace, kafka_server) as urls, ExitStack() as stack:
            stack.callback(own_server.stop)
            own_server.start(**urls, celebrity_threshold=2)
            tally = hold_to_the_promises(own_server, examples=EXAMPLES, seeded=SEED)
            assert tally["FEED_ORDER_RANKED"] and own_server.report("status")["celebrities"]
