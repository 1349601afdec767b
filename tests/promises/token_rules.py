"""The state machine's rule for viewer tokens: a call works only if the token has its scope."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import rule

import homefeed
from tests.promises.model import Post
from tests.promises.rules import FeedRules, pairs, picked, picks, refused_if
from tests.waiting import PATIENCE

SCOPES = ["read", "events", "ties", "posts"]


class TokenRules(FeedRules):
    @rule(pair=pairs, pick=picks, scopes=st.sets(st.sampled_from(SCOPES)))
    def try_each_kind_of_call_with_a_token(self, pair, pick, scopes):
        (account, other), post = self._named(pair), picked(self.community.posts.values(), pick)
        token = self.client.create_viewer_token(account, scopes=sorted(scopes)).token
        with homefeed.Client(self.server.address, timeout=PATIENCE, retry=False, token=token) as app:
            for scope, call in {
                "read": lambda: self._read_with(app, account, post),
                "events": lambda: self._hide_with(app, account, post),
                "ties": lambda: self._mute_with(app, account, other),
                "posts": lambda: self._post_with(app, account),
            }.items():
                if scope in (scopes or SCOPES):
                    call()
                    self.changed()
                else:
                    with pytest.raises(homefeed.PermissionDenied, match=f"with the scope {scope}"):
                        call()
                    self.tally["calls outside a token's scopes"] += 1

    def _read_with(self, app, account, post):
        with refused_if(not self.community.may_see(account, post), homefeed.NotFound):
            self.community.check_card(account, app.get_post(account, post.id))

    def _hide_with(self, app, account, post):
        community = self.community
        refused = app.record_events([homefeed.Event(post_id=post.id, action=homefeed.ACTION_HIDE)])
        assert (not refused) == (community.may_see(account, post) and account not in community.suspended)
        if not refused:
            community.hides.add((account, post.shown))

    def _mute_with(self, app, account, other):
        app.mute(account, other)
        self.community.mutes.add((account, other))

    def _post_with(self, app, account):
        try:
            made = app.create_post(account, "with a token").post_id
        except homefeed.PermissionDenied as refusal:
            if account not in self.community.suspended or "suspended" not in refusal.message:
                raise
        else:
            assert account not in self.community.suspended
            self.community.posts[made] = Post(made, account, "with a token", homefeed.AUDIENCE_PUBLIC)
