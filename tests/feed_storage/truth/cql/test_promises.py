"""The state machine of tests/promises, on the CQL store."""

import os

from tests.promises.machine import hold_to_the_promises

EXAMPLES = int(os.environ.get("PROMISES_EXAMPLES", "3"))
SEED = int(os.environ.get("PROMISES_SEED", "0"))


def test_the_promises_hold_on_cql(own_server, store_url):
    own_server.start(store_url=store_url, celebrity_threshold=2)
    tally = hold_to_the_promises(own_server, examples=EXAMPLES, seeded=SEED)
    assert tally["FEED_ORDER_RANKED"] and own_server.report("status")["celebrities"]
