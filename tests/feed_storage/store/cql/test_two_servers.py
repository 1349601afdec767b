"""HTTP, the count of new posts, media, groups and trending, over two servers on the CQL store."""

import json
from contextlib import ExitStack

import httpx

import homefeed
from tests.pictures import photo
from tests.redis_servers import RedisServer
from tests.serving import Server
from tests.waiting import PATIENCE, wait_until


def test_what_is_written_on_one_server_is_heard_of_and_read_on_the_other(cql_settings, tmp_path):
    with ExitStack() as stack:
        settings = cql_settings | {"redis_url": stack.enter_context(RedisServer(tmp_path / "redis")).url}
        one, other = (stack.enter_context(Server(tmp_path / "data", **settings)) for _ in range(2))
        http = stack.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False))

        def call(server, account, method, path, **options):
            return http.request(method, server.url + path, headers={"Homefeed-Account": account}, **options)

        one.client.update_account("group", kind=homefeed.ACCOUNT_KIND_GROUP)
        assert call(one, "viewer", "PUT", "/v1/follows/group").status_code == 204
        picture = photo((30, 40))
        upload = one.client.create_upload("author", "image/jpeg", len(picture))
        http.put(upload.upload_url, content=picture).raise_for_status()
        draft = {"text": "#ridge", "placeId": "group", "media": [{"uploadId": upload.upload.upload_id}]}
        assert call(one, "author", "POST", "/v1/posts", json=draft).status_code == 201

        with http.stream("GET", f"{other.url}/v1/feed/updates", headers={"Homefeed-Account": "viewer"}) as events:
            hints = (json.loads(line[5:])["newPostCount"] for line in events.iter_lines() if line.startswith("data:"))
            assert next(hints) == 0
            one.client.finish_upload("author", upload.upload.upload_id)
            assert next(hints) == 1

        [item] = call(other, "viewer", "GET", "/v1/feed", params={"excludeRecommendations": True}).json()["items"]
        assert http.get(item["post"]["media"][0]["renditions"][0]["url"]).headers["content-type"] == "image/jpeg"
        for author in ("second", "third"):
            one.client.create_post(author, "#ridge")
        [trend] = wait_until(lambda: call(other, "viewer", "GET", "/v1/trending").json()["hashtags"])
        assert (trend["hashtag"], trend["accounts"]) == ("ridge", 3)

        one.run("hashtag", "bar", "#Ridge")
        assert not other.client.get_trending("viewer").hashtags
        assert one.report("hashtag", "barred") == {"hashtags": ["ridge"]}
        assert http.delete(f"{one.url}/v1/barred-hashtags/%23ridge").status_code == 204
        assert [trend.hashtag for trend in other.client.get_trending("viewer").hashtags] == ["ridge"]
