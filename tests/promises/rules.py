"""The state machine's rules for posts, ties, groups, sessions and faults.

A new rule makes a call, tells the model, and ends with `self.changed()`. Rules pick posts and sessions by a number
that wraps round, since what Hypothesis draws must not depend on what the server answered.
"""

from contextlib import nullcontext
from functools import partial
from itertools import permutations

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

import homefeed
from feed_storage.records.clock import system_clock
from feed_storage.records.ids import id_at
from homefeed import (
    ACTION_HIDE,
    ACTION_LIKE,
    ACTION_UNHIDE,
    ACTION_UNLIKE,
    AUDIENCE_FOLLOWERS,
    AUDIENCE_FRIENDS,
    AUDIENCE_ONLY_ME,
    AUDIENCE_PUBLIC,
    Event,
)
from tests.promises.model import DECLARED, Community, Post
from tests.promises.session import Place, Session
from tests.serving import unique
from tests.waiting import let_the_moment_pass, wait_until

ACCOUNTS = 4
PAIRS = list(permutations(range(ACCOUNTS), 2))
accounts = st.integers(0, ACCOUNTS - 1)
pairs = st.sampled_from(PAIRS)
picks = st.integers(0, 29)
limits = st.sampled_from([1, 2, 3, 5])
NARROW = [AUDIENCE_FOLLOWERS, AUDIENCE_FOLLOWERS, AUDIENCE_FRIENDS, AUDIENCE_ONLY_ME]
audiences = st.sampled_from([AUDIENCE_PUBLIC] * 6 + NARROW)
actions = st.sampled_from([ACTION_LIKE, ACTION_LIKE, ACTION_UNLIKE, ACTION_HIDE, ACTION_UNHIDE])
kinds = st.sampled_from(["post", "reply_to", "repost_of"])
orders = st.sampled_from(["ranked", "proposed", "chronological", "poll", "max_id"])
filters = st.sampled_from(["peek"] * 3 + ["exclude_replies", "exclude_reposts", "exclude_recommendations", "languages"])
FEEDS = ["home", "for_you", "tag", DECLARED]
feeds = st.sampled_from(["home", DECLARED, *FEEDS])
# Posts take turns at these.
LANGUAGES = ["", "en-GB", "de", "en", "de-AT"]


def picked(items, pick):
    """The lowest picks are the latest items."""
    return list(items)[-1 - pick % len(items)]


def _next_id():
    return id_at(system_clock() + 1)


def refused_if(condition, error):
    return pytest.raises(error) if condition else nullcontext()


class FeedRules(RuleBasedStateMachine):
    def __init__(self, server, restarts, tally):
        super().__init__()
        self.server, self.restarts, self.tally = server, restarts, tally
        self.accounts = unique(*(f"account-{number}" for number in range(ACCOUNTS)))
        [self.group] = unique("group")
        self.community, self.sessions, self.watermarks = Community(), [], {}

    @property
    def client(self):
        return self.server.client

    def changed(self):
        for session in self.sessions:
            session.note_change()

    def populate(self, chance):
        """Enough that most sessions have several pages, and most changes touch one."""
        for one in range(ACCOUNTS):
            for other in chance.sample([other for other in range(ACCOUNTS) if other != one], chance.randint(1, 3)):
                self.follow((one, other))
        self.client.update_account(self.group, kind=homefeed.ACCOUNT_KIND_GROUP)
        for member in chance.sample(range(ACCOUNTS), 2):
            self.join_or_leave_the_group(member)
            self.post_in_the_group(chance.randrange(ACCOUNTS))
        for kind in ["post"] * 3 + chance.choices(["post", "reply_to", "repost_of"], k=10):
            audience = chance.choice([AUDIENCE_PUBLIC] * 10 + NARROW)
            self.post(chance.randrange(ACCOUNTS), kind, chance.randrange(30), audience)

    def open_first_sessions(self, chance):
        for viewer, feed in enumerate(chance.sample(FEEDS, ACCOUNTS)):
            for each in dict.fromkeys([feed, "home"] if viewer % 2 else [feed]):
                order = chance.choice(["ranked", "proposed", "chronological"])
                self.open_session(viewer, order, "peek", chance.randrange(30), chance.randint(1, 3), viewer > 0, each)

    def some_tags(self, pick):
        """Those of every third post, and of the next to be made."""
        return [f"topic{number}" for number in range(pick % 3, len(self.community.posts) + 3, 3)]

    @rule(author=accounts, kind=kinds, pick=picks, audience=audiences)
    def post(self, author, kind, pick, audience):
        community, author = self.community, self.accounts[author]
        named = None if kind == "post" else picked(community.posts.values(), pick)
        text, link = f"text {len(community.posts)}", {kind: named.id} if named else {}
        # No two posts share a tag, or it would trend.
        language, tags = LANGUAGES[len(community.posts) % len(LANGUAGES)], (f"topic{len(community.posts)}",)
        parent, original = (named.shown if kind == each else None for each in ("reply_to", "repost_of"))
        if author in community.suspended:
            refusal = homefeed.PermissionDenied
        elif named and not community.may_write_to(author, named):
            refusal = community.refusal_of_write(author, named)
        else:
            refusal = original and not community.is_public(original) and homefeed.FailedPrecondition
        with refused_if(refusal, refusal):
            [external_id] = unique("post") if kind == "post" else [""]
            made = self.client.create_post(
                author, text, audience=audience, external_id=external_id, language=language, tags=tags, **link
            )
            earlier = [post.id for post in community.live(author=author) if original and post.original is original]
            assert [made.post_id] == earlier if earlier else made.post_id > max(community.posts, default=0)
            post = Post(made.post_id, author, text, audience, parent, original, external_id=external_id)
            post.language, post.given_tags = language, tags
            community.posts.setdefault(made.post_id, post)
        self.changed()

    @rule(author=accounts)
    def post_in_the_group(self, author):
        community, author, group = self.community, self.accounts[author], self.group
        if author in community.protected:
            # The model learns of the group's entry from the group's own feed, and the group follows nobody.
            self.protect_or_unprotect(self.accounts.index(author))
        with refused_if(not community.may_post(author, group), homefeed.PermissionDenied):
            made = self.client.create_post(author, "in the group", place_id=group).post_id
            community.posts[made] = post = Post(made, author, "in the group", AUDIENCE_PUBLIC, place=group)
            self._await_pointers(post, [group])
        self.changed()

    @rule(member=accounts)
    def join_or_leave_the_group(self, member):
        pair = self.accounts[member], self.group
        verb = "unfollow" if pair in self.community.follows else "follow"
        if verb == "follow" and self.community.either_blocks(*pair):
            self.client.unblock(*pair[::-1])
            self.community.blocks.remove(pair[::-1])
        with refused_if(verb == "follow" and pair[0] in self.community.suspended, homefeed.PermissionDenied):
            getattr(self.client, verb)(*pair)
            getattr(self.community, verb)(*pair)
        self.changed()

    @rule(member=accounts)
    def be_blocked_by_the_group(self, member):
        self.client.block(self.group, self.accounts[member])
        self.community.block(self.group, self.accounts[member])
        self.changed()

    @rule(account=accounts)
    def protect_or_unprotect(self, account):
        account = self.accounts[account]
        self.community.protected ^= {account}
        self.client.update_account(account, protected=account in self.community.protected)
        self.changed()

    @rule(pick=picks, verb=st.sampled_from(["reply", "edit", "like"]))
    def write_to_an_own_post_from_outside_its_thread_or_group(self, pick, verb):
        """Random picks seldom meet such a post."""
        community, posts = self.community, list(self.community.posts.values())
        if outside := [
            post
            for post in community.owned()
            if community.may_see(post.author, post) and not community.may_write_to(post.author, post)
        ]:
            post = picked(outside, pick)
            author, pick = self.accounts.index(post.author), posts[::-1].index(post)
            self.tally["writes from outside"] += 1
            if verb == "edit":
                self._edit(post, None)
            elif verb == "reply":
                self.post(author, "reply_to", pick, AUDIENCE_PUBLIC)
            else:
                self.react(author, pick, ACTION_LIKE)

    @rule(pick=picks, step=st.sampled_from([-1, 0, 1, 1, 2]), audience=audiences, deleted=st.booleans())
    def put_a_version(self, pick, step, audience, deleted):
        """A backend's word, which no rule of visibility refuses."""
        community = self.community
        if not (copied := [post for post in community.owned() if post.external_id]):
            return
        post = picked(copied, pick)
        version = max(post.version + step, 1)
        # The first undeletion is announced to polls, and the model learns of that from the author's.
        is_announced = post.deleted and not any(each.original is post for each in community.pointers.values())
        if is_announced and (post.taken_down or community.suspended or (post.author, post) in community.hides):
            deleted = True
        deleted = deleted and version != post.version
        text = f"version {version}"
        put = self.client.put_post(post.external_id, version, post.author, text, audience=audience, deleted=deleted)
        assert (put.applied, put.post.post_id) == (version > post.version, post.id)
        if put.applied:
            comes_back = post.deleted and not deleted
            post.version, post.text, post.audience, post.deleted = version, text, audience, deleted
            post.language, post.given_tags, post.edited = "", (), _next_id()
            if comes_back:
                if is_announced:
                    self._await_pointers(post, [post.author], is_for_polls=True)
                # Its ID is long past the watermark, which so says nothing of this second delivery.
                self.server.delivered(homefeed.Post(post_id=_next_id()))
            self.tally["versions put"] += 1
        self.changed()

    @rule()
    def close_or_open_the_group(self):
        self.community.closed ^= {self.group}
        self.client.update_account(self.group, protected=self.group in self.community.closed)
        self.changed()

    @rule(pick=picks)
    def take_down_or_restore(self, pick):
        post = picked(self.community.owned(), pick)
        with refused_if(post.deleted, homefeed.NotFound):
            (self.client.restore_post if post.taken_down else self.client.take_down_post)(post.id)
            post.taken_down = not post.taken_down
        self.changed()

    @rule(account=accounts)
    def suspend_or_reinstate(self, account):
        """One at a time, so that most calls still go through."""
        if suspended := self.community.suspended:
            self.client.reinstate_account(suspended.pop())
        else:
            self.client.suspend_account(self.accounts[account])
            suspended.add(self.accounts[account])
        self.changed()

    @rule(pair=pairs, verb=st.sampled_from(["show_less", "show_less", "undo_show_less"]))
    def show_less_or_undo(self, pair, verb):
        """It changes only the order."""
        viewer, _ = pair = self._named(pair)
        getattr(self.client, verb)(*pair)
        for session in self.sessions:
            if session.viewer == viewer and (session.order == homefeed.FEED_ORDER_RANKED or session.pinned):
                session.note_reordering()

    @rule(viewer=accounts)
    def turn_recommendations_off_or_on(self, viewer):
        viewer = self.accounts[viewer]
        self.community.without_recommendations ^= {viewer}
        self.client.set_recommendations(viewer, viewer not in self.community.without_recommendations)
        self.changed()

    @rule(pick=picks)
    def delete(self, pick):
        self._delete(picked(self.community.owned(), pick))

    @rule(pick=picks, audience=st.sampled_from([*NARROW, AUDIENCE_PUBLIC, AUDIENCE_PUBLIC, None]))
    def narrow_widen_or_edit(self, pick, audience):
        self._edit(picked(self.community.owned(), pick), audience)

    @rule(pick=picks, audience=st.sampled_from(NARROW))
    def only_narrow(self, pick, audience):
        """An author may do this even where they may not edit."""
        post = picked(self.community.owned(), pick)
        if audience > post.audience:
            with refused_if(post.deleted or post.taken_down, homefeed.NotFound):
                self.client.update_post(post.author, post.id, audience=audience)
                post.audience = audience
            self.changed()

    @rule(pair=pairs)
    def follow(self, pair):
        pair = self._named(pair)
        is_suspended = pair[0] in self.community.suspended
        refusal = homefeed.PermissionDenied if is_suspended else homefeed.FailedPrecondition
        with refused_if(is_suspended or self.community.either_blocks(*pair), refusal):
            self.client.follow(*pair)
            self.community.follow(*pair)
        self.changed()

    @rule(pick=picks, order=orders)
    def follow_another_between_two_reads(self, pick, order):
        if new := [pair for pair in PAIRS if self._named(pair) not in self.community.follows]:
            viewer, _ = pair = picked(new, pick)
            self.open_session(viewer, "chronological", "peek", pick, 2, wait=False)
            self.follow(pair)
            self.open_session(viewer, order, "peek", pick, 200, wait=False)

    @rule(pair=pairs)
    def unfollow(self, pair):
        self.client.unfollow(*self._named(pair))
        self.community.unfollow(*self._named(pair))
        self.changed()

    @rule(pair=pairs, verb=st.sampled_from(["mute", "block"]))
    def mute_or_block(self, pair, verb):
        pair = self._named(pair)
        getattr(self.client, verb)(*pair)
        self.community.mutes.add(pair) if verb == "mute" else self.community.block(*pair)
        self.changed()

    @rule(pick=picks)
    def unmute_or_unblock(self, pick):
        for verb, ties in (("unmute", self.community.mutes), ("unblock", self.community.blocks)):
            if undoable := sorted(pair for pair in ties if self.community.departed.isdisjoint(pair)):
                ties.remove(pair := picked(undoable, pick))
                getattr(self.client, verb)(*pair)
                self.changed()

    @rule(viewer=accounts, pick=picks, action=actions)
    def react(self, viewer, pick, action):
        community, viewer = self.community, self.accounts[viewer]
        hidden = [post for post in community.posts.values() if (viewer, post) in community.hides]
        post = picked((action == ACTION_UNHIDE and hidden) or community.posts.values(), pick)
        reactions = community.likes if action in (ACTION_LIKE, ACTION_UNLIKE) else community.hides
        undoes = action in (ACTION_UNLIKE, ACTION_UNHIDE)
        refused = self.client.record_events([Event(viewer_id=viewer, post_id=post.id, action=action)])
        is_allowed = community.may_write_to(viewer, post) or (undoes and (viewer, post) in reactions)
        is_allowed = is_allowed or (action != ACTION_LIKE and community.may_see(viewer, post))
        is_kept = is_allowed and viewer not in community.suspended
        assert is_kept != bool(refused)
        if is_kept:
            (reactions.discard if undoes else reactions.add)((viewer, post.shown))
        self.changed()

    @rule(viewer=accounts, order=orders, flag=filters, pick=picks, limit=limits, wait=st.booleans(), feed=feeds)
    def open_session(self, viewer, order, flag, pick, limit, wait, feed="home"):
        viewer, posts = self.accounts[viewer], self.community.posts
        options = {flag: ["de"] if flag == "languages" else True} | {
            "ranked": {},
            "proposed": {"extra_candidates": list(posts)},
            "chronological": {"order": homefeed.FEED_ORDER_CHRONOLOGICAL},
            "poll": {"since_id": self.watermarks.get(viewer, 1)},
            "max_id": {"max_id": picked(posts, pick)},
        }[order]
        options |= {"feed": feed} | ({"tags": self.some_tags(pick)} if feed == "tag" else {})
        if wait:
            self.server.delivered(homefeed.Post(post_id=max(self.community.entries)))
        page = self.client.feed_page(viewer, page_size=limit, **options)
        assert not page.session_restarted
        self.watermarks[viewer] = page.next_since_id
        self._begin(viewer, options, limit, page)

    @rule(pick=picks, limit=limits)
    def page_on(self, pick, limit):
        self.repeat_a_cursor(pick, 0, limit)

    @rule(pick=picks, back=picks, limit=limits)
    def repeat_a_cursor(self, pick, back, limit):
        if paged := [session for session in self.sessions if session.places]:
            session = picked(paged, pick)
            self._turn(session, picked(session.places, back), limit)

    @rule(viewer=accounts, pick=picks)
    def look_outside_the_feed(self, viewer, pick):
        community, viewer = self.community, self.accounts[viewer]
        post = picked(community.posts.values(), pick)

        def check(cards, posts):
            assert [card.post_id for card in cards] == [post.id for post in posts if community.may_see(viewer, post)]
            for card in cards:
                community.check_card(viewer, card)

        check(self.client.batch_get_posts(viewer, community.posts), community.posts.values())
        check(list(self.client.list_posts(viewer, post.author, page_size=2)), community.live(author=post.author)[::-1])
        with refused_if(not community.may_see(viewer, post), homefeed.NotFound):
            check([self.client.get_post(viewer, post.id)], [post])
        with refused_if(not community.may_see(viewer, post), homefeed.NotFound):
            check(list(self.client.list_replies(viewer, post.id, page_size=1)), community.live(parent=post.shown))
        hidden = [post for post in community.posts.values() if (viewer, post) in community.hides]
        check(list(self.client.list_hidden_posts(viewer, page_size=1)), hidden[::-1])
        followers = {account for account, target in community.follows if target == viewer}
        assert sorted(self.client.list_followers(viewer, page_size=1)) == sorted(followers - community.departed)

    @rule(loss=st.sampled_from(["flush"] * 3 + ["kill"]))
    def flush_redis_or_kill_the_server(self, loss):
        if loss == "kill" and self.restarts:
            self.server.restart(**self.restarts.pop(0))
        else:
            with self.server.redis() as redis:
                redis.flushall()
        for session in self.sessions:
            session.redis_was_lost = True

    def teardown(self):
        """Pages every session to its end, and leaves nothing to be recommended to the next example."""
        try:
            for viewer in range(ACCOUNTS if self.community.definition else 0):
                # The poll comes first, while the viewer's watermark is still below the posts whose media was late.
                feed = FEEDS[1 + (viewer + self.tally["examples"]) % 3]
                self.open_session(viewer, ["poll", "ranked"][viewer // 2], "peek", 0, 5, wait=True, feed=feed)
                self.open_session(viewer, ["proposed", "chronological"][viewer % 2], "peek", 0, 3, wait=True)
            for session in self.sessions:
                place = session.places[-1] if session.places else None
                while place and place.cursor:
                    place = self._turn(session, place, 4)
        finally:
            for post in self.community.owned():
                self.client.delete_post(post.author, post.id)

    def _delete(self, post):
        self.client.delete_post(post.author, post.id)
        post.deleted = True
        self.changed()

    def _edit(self, post, audience):
        if post.deleted or post.taken_down:
            refusal = homefeed.NotFound
        elif post.author in self.community.suspended:
            refusal = homefeed.PermissionDenied
        else:
            refusal = self.community.refusal_of_write(post.author, post)
        with refused_if(refusal, refusal):
            self.client.update_post(post.author, post.id, text=post.text + "!", audience=audience)
            post.text, post.audience = post.text + "!", audience or post.audience
            post.edited = _next_id()
        self.changed()

    def _await_pointers(self, post, accounts, is_for_polls=False):
        """Each of the accounts finds its own entry for the post by polling."""
        poll = partial(self.client.feed_page, since_id=max(self.community.entries), peek=True)
        for account in accounts:
            [item] = wait_until(lambda account=account: poll(account).items)
            pointer = Post(item.entry_id, account, "", AUDIENCE_PUBLIC, original=post, is_pointer=True)
            pointer.is_for_polls, pointer.edited = is_for_polls, post.edited
            self.community.pointers[pointer.id] = pointer

    def _named(self, pair):
        return self.accounts[pair[0]], self.accounts[pair[1]]

    def _begin(self, viewer, options, limit, page):
        self.sessions.append(session := Session(self.community, viewer, options, page))
        self._check(session, Place(), limit, page)
        let_the_moment_pass()

    def _check(self, session, place, limit, page):
        self.tally[homefeed.FeedOrder.Name(page.served_order)] += 1
        self.tally.update(homefeed.Source.Name(item.source) for item in page.items)
        self.tally[session.feed, homefeed.FeedOrder.Name(page.served_order)] += 1
        return session.check(place, limit, page)

    def _turn(self, session, place, limit):
        page = self.client.feed_page(session.viewer, page_size=limit, cursor=place.cursor, **session.options)
        if not page.session_restarted:
            return self._check(session, place, limit, page)
        is_frozen = session.pinned or not {"order", "since_id", "max_id"} & session.options.keys()
        assert session.redis_was_lost and is_frozen
        session.places.clear()
        return self._begin(session.viewer, session.options, limit, page)
