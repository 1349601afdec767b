import base64
from types import SimpleNamespace

import pytest

from feed_server.cursors.keys import NOTICE, CursorKeys
from feed_server.cursors.sealing import Cursors
from feed_storage.errors import Invalid


@pytest.mark.parametrize("revoke", [False, True])
async def test_a_new_key_signs_only_once_every_server_knows_it(store, revoke):
    now = 1_000_000
    early, late = (CursorKeys(store.documents, lambda: now) for _ in range(2))
    await early.refresh()
    old = Cursors(early).seal(1, ())

    await early.rotate(revoke=revoke)
    await early.refresh()
    await late.refresh()
    assert Cursors(early).seal(1, ()) == old

    now += NOTICE
    await early.refresh()
    new = Cursors(early).seal(1, ())
    assert new != old
    assert Cursors(late).open(new, (), int) == 1
    if revoke:
        with pytest.raises(Invalid, match="cursor"):
            Cursors(early).open(old, (), int)
    else:
        assert Cursors(early).open(old, (), int) == 1


def test_a_cursor_hides_the_ids_in_it_and_opens_only_for_its_request():
    cursors, post, request = Cursors(SimpleNamespace(secrets=[bytes(32)])), 2**60 + 7, ("posts", "viewer")
    new = cursors.seal(post, request)
    assert post.to_bytes(8) not in base64.urlsafe_b64decode(new + "===")
    assert cursors.open(new, request, int) == post
    for cursor in (new, new[:8], "=", "é"):
        with pytest.raises(Invalid, match="cursor"):
            cursors.open(cursor, ("posts", "another"), int)
