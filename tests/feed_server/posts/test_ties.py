from tests.serving import unique


def test_a_block_ends_both_follows_and_lifting_it_restores_neither(server):
    client, (one, other) = server.client, unique("one", "other")
    for _ in range(2):
        client.follow(one, other)
        client.follow(other, one)
    assert list(client.list_followers(one)) == list(client.list_following(one)) == [other]
    client.block(one, other)
    client.unblock(one, other)
    assert list(client.list_followers(one)) == list(client.list_following(one)) == []


def test_each_side_lifts_only_its_own_block_and_a_batch_follows_the_rest(server):
    client, (one, other, free) = server.client, unique("one", "other", "free")
    client.block(one, other)
    client.block(other, one)
    client.unblock(one, other)
    assert client.batch_follow(one, [other, free, free]) == [other]
    assert list(client.list_following(one)) == [free]
    client.unblock(other, one)
    assert client.batch_follow(one, [other]) == client.batch_follow(one, []) == []


def test_a_mute_leaves_the_follow(server):
    client, (one, other) = server.client, unique("one", "other")
    client.follow(one, other)
    client.mute(one, other)
    assert list(client.list_followers(other)) == [one]
