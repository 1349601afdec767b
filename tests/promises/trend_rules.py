"""The state machine's rules for trends: only what a stranger may see, by accounts in good standing, and not barred."""

import time

from hypothesis.stateful import rule

from homefeed import ACTION_LIKE, ACTION_UNLIKE, AUDIENCE_FOLLOWERS, AUDIENCE_PUBLIC
from tests.promises.model import Post
from tests.promises.rules import ACCOUNTS, FeedRules, accounts
from tests.waiting import wait_until


class TrendRules(FeedRules):
    def __init__(self, server, restarts, tally):
        super().__init__(server, restarts, tally)
        self.hashtag, self.is_hashtag_barred = f"tag{time.time_ns()}", False

    @rule(viewer=accounts)
    def look_at_the_trends(self, viewer):
        """A trend takes a moment to appear, but nothing that has stopped counting holds one up."""
        viewer = self.accounts[viewer]
        for found, expected in zip(self._trends(viewer), self._expected_trends(viewer), strict=True):
            assert found <= expected, f"{found - expected} must not trend for {viewer}"

    @rule()
    def bar_the_hashtag_or_lift_that(self):
        (self.client.unbar_hashtag if self.is_hashtag_barred else self.client.bar_hashtag)(self.hashtag.upper())
        self.is_hashtag_barred = not self.is_hashtag_barred
        assert (self.hashtag in self.client.list_barred_hashtags()) == self.is_hashtag_barred

    def start_a_trend(self):
        """Every account uses the hashtag, and all the others like the last one's post: just enough for it to trend."""
        text = f"#{self.hashtag}"
        for author in self.accounts:
            made = self.client.create_post(author, text).post_id
            self.community.posts[made] = Post(made, author, text, AUDIENCE_PUBLIC)
        for fan in range(ACCOUNTS - 1):
            self.react(fan, 0, ACTION_LIKE)

    def take_from_the_trend_and_give_back(self):
        """Random steps seldom meet a trend, which takes seconds to appear."""
        # So that the viewer still sees what the protected account wrote, and only a stranger does not.
        self.follow((0, 1))
        self.await_the_trends()
        for toggle in (
            lambda: self.suspend_or_reinstate(1),
            lambda: self.protect_or_unprotect(1),
            self.bar_the_hashtag_or_lift_that,
        ):
            toggle()
            self.look_at_the_trends(0)
            toggle()
            self.await_the_trends()
        self.react(1, 0, ACTION_UNLIKE)
        self.look_at_the_trends(0)
        self.post(1, "reply_to", 0, AUDIENCE_PUBLIC)
        self.await_the_trends()
        self.only_narrow(0, AUDIENCE_FOLLOWERS)
        self.look_at_the_trends(0)
        self.react(1, 1, ACTION_LIKE)

    def await_the_trends(self):
        viewer = self.accounts[0]
        wait_until(lambda: self._trends(viewer) == self._expected_trends(viewer))

    def _expected_trends(self, viewer):
        community = self.community
        shown = [post for post in community.posts.values() if community.may_trend(viewer, post)]
        tagged = {post.id for post in shown if f"#{self.hashtag}" in post.text and not self.is_hashtag_barred}
        return tagged if len(tagged) >= 3 else set(), {post.id for post in shown if len(community.engaged(post)) >= 3}

    def _trends(self, viewer):
        """The hashtag's posts, and those that trend."""
        found = self.client.get_trending(viewer)
        for hashtag in found.hashtags:
            assert (hashtag.hashtag, hashtag.accounts) == (self.hashtag, len(hashtag.post_ids))
        for card in found.posts:
            self.community.check_card(viewer, card)
        self.tally.update({"trending hashtags": len(found.hashtags), "trending posts": len(found.posts)})
        return {post for each in found.hashtags for post in each.post_ids}, {card.post_id for card in found.posts}
