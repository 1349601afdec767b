from dataclasses import replace

import msgspec

from feature_store.arithmetic import FEATURE_NAMES, compute
from feed_storage.records.media import Media, MediaKind
from feed_storage.records.ranking_rows import rows_of
from ranker.serving.wire import request_from_proto, request_to_proto
from tests.ranker.made import request_for


def test_a_ranker_knows_what_media_a_post_has_wherever_it_runs():
    request, image, video = request_for(3), Media(MediaKind.IMAGE), Media(MediaKind.VIDEO)
    media = [(), (image, video, image), (video,)]
    posts = [msgspec.structs.replace(post, media=its) for post, its in zip(request.posts, media, strict=True)]
    request = replace(request, rows=rows_of(posts))
    columns = [FEATURE_NAMES.index(name) for name in ("request__images", "request__videos")]
    for each in (request, request_from_proto(request_to_proto(request, "store"))):
        assert compute(each, {})[:, columns].tolist() == [[0, 0], [2, 1], [0, 1]]
