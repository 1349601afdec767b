"""The state machine's rules for followed tags, and for the definition of a feed of the user's own."""

import json

import grpc
from hypothesis import strategies as st
from hypothesis.stateful import rule

from homefeed.v1.admin_pb2 import ApplyFeedRequest
from homefeed.v1.admin_pb2_grpc import AdminServiceStub
from tests.promises.model import DECLARED, Definition
from tests.promises.rules import FeedRules, accounts, picked, picks
from tests.waiting import PATIENCE

# So few are ranked at a time that most sessions are refilled.
FILE = """
name = "{name}"
sources = ["followed", "followed_tags", "popular"]
ranked_candidates = 3
where.language = {language}
pinned = {pinned}
"""


class OtherFeedRules(FeedRules):
    @rule(viewer=accounts, pick=picks)
    def follow_or_unfollow_tags(self, viewer, pick):
        viewer, followed = self.accounts[viewer], self.community.followed_tags
        for tag in self.some_tags(pick):
            followed ^= {(viewer, tag)}
            (self.client.follow_tag if (viewer, tag) in followed else self.client.unfollow_tag)(viewer, tag)
        self.changed()

    @rule(in_german=st.booleans(), pins=st.lists(picks, max_size=2))
    def define_the_feed(self, in_german, pins):
        """Open sessions go on with the definition that they began with."""
        pinned = [picked(self.community.posts.values(), pick) for pick in pins]
        text = FILE.format(
            name=DECLARED,
            language='["de"]' if in_german else '{not = ["de"]}',
            pinned=json.dumps([post.external_id or post.id for post in pinned]),
        )
        with grpc.insecure_channel(self.server.address) as channel:
            AdminServiceStub(channel).ApplyFeed(ApplyFeedRequest(toml=text), timeout=PATIENCE)
        self.community.definition = Definition(in_german, list(dict.fromkeys(post.shown for post in pinned)))
