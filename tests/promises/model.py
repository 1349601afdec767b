"""The promises, as plainly as they can be written: who may see what, and what belongs in whose feed.

A new audience is one more line in `in_audience`, and a new kind of tie one more set.
"""

from dataclasses import dataclass, field

from homefeed import AUDIENCE_FOLLOWERS, AUDIENCE_FRIENDS, AUDIENCE_PUBLIC


@dataclass(eq=False)
class Post:
    id: int
    author: str
    text: str
    audience: int
    parent: "Post | None" = field(default=None, repr=False)
    original: "Post | None" = field(default=None, repr=False)
    place: str = ""
    # The entry by which a group, as its `author`, brings its members the `original`; or an author one with late media.
    is_pointer: bool = False
    deleted: bool = False
    taken_down: bool = False
    upload: str = ""
    is_pending: bool = False

    @property
    def shown(self):
        return self.original or self

    @property
    def ancestors(self):
        return [self.parent, *self.parent.ancestors] if self.parent else []


@dataclass(eq=False)
class Follow:
    """Following again after an unfollow makes another one."""

    # The posts up to this one were there before it.
    after: int


class Community:
    def __init__(self):
        self.posts, self.pointers = {}, {}
        self.suspended, self.closed, self.without_recommendations = set(), set(), set()
        # Deleted accounts. Each is erased at a moment that the model doesn't know.
        self.departed = set()
        # Each is keyed by a pair of accounts, or by an account and a post.
        self.follows = {}
        self.unfollowed, self.blocks, self.mutes, self.likes, self.hides = set(), set(), set(), set(), set()

    @property
    def entries(self):
        return self.posts | self.pointers

    def follow(self, account, target):
        self.follows.setdefault((account, target), Follow(max(self.entries, default=0)))
        self.unfollowed.discard((account, target))

    def unfollow(self, account, target):
        self.follows.pop((account, target), None)
        self.unfollowed.add((account, target))

    def block(self, account, target):
        self.blocks.add((account, target))
        for pair in {(account, target), (target, account)} & self.follows.keys():
            self.unfollow(*pair)

    def either_blocks(self, one, other):
        return (one, other) in self.blocks or (other, one) in self.blocks

    def in_audience(self, viewer, post):
        follows, is_member = (viewer, post.author) in self.follows, (viewer, post.place) in self.follows
        return (is_member or post.place not in self.closed) and {
            AUDIENCE_PUBLIC: True,
            AUDIENCE_FOLLOWERS: follows or is_member,
            AUDIENCE_FRIENDS: follows and (post.author, viewer) in self.follows,
        }[post.audience]

    def is_public(self, post):
        return post.audience == AUDIENCE_PUBLIC and post.place not in self.closed and not post.is_pending

    def may_post(self, author, place):
        return author not in self.suspended and (place not in self.closed or (author, place) in self.follows)

    def is_barred(self, viewer, account):
        return self.either_blocks(viewer, account) or (viewer, account) in self.mutes

    def is_kept_from(self, viewer, post):
        is_barred = self.is_barred(viewer, post.author) or self.is_barred(viewer, post.place)
        return viewer != post.author and (is_barred or not self.in_audience(viewer, post))

    def may_see(self, viewer, post):
        if post.is_pointer:
            return not self.is_barred(viewer, post.author) and self.may_see(viewer, post.original)
        is_gone = post.deleted or post.taken_down or (self.suspended | self.departed) & {post.author, post.place}
        if is_gone or (post.is_pending and viewer != post.author) or self.is_kept_from(viewer, post):
            return False
        if post.original:
            return self.is_public(post.original) and self.may_see(viewer, post.original)
        return viewer == post.author or not any(self.is_kept_from(viewer, above) for above in post.ancestors)

    def may_recommend(self, viewer, post):
        is_wanted = (viewer, post.author) not in self.unfollowed and viewer not in self.without_recommendations
        return is_wanted and self.is_public(post) and not post.original

    def may_trend(self, viewer, post):
        return self.may_see(viewer, post) and self.is_public(post) and (viewer, post) not in self.hides

    def owned(self):
        """The posts, deleted or not, whose authors are still there."""
        return [post for post in self.posts.values() if post.author not in self.departed]

    def live(self, **links):
        """The undeleted posts with this `author`, `parent` or `original`, oldest first."""
        [(name, value)] = links.items()
        return [post for post in self.posts.values() if getattr(post, name) == value and not post.deleted]

    def check_card(self, viewer, card):
        post = self.posts[card.post_id]
        assert self.may_see(viewer, post), f"{viewer} was shown {post}"
        assert (card.author_id, card.text, card.audience) == (post.author, post.text, post.audience)
        assert card.place_id == post.place
        assert [bool(media.renditions) for media in card.media] == ([not post.is_pending] if post.upload else [])
        likers, reposts = {who for who, liked in self.likes if liked is post}, self.live(original=post)
        assert card.viewer_liked == (viewer in likers)
        for count, accounts in (
            (card.like_count, likers),
            (card.reply_count, [reply.author for reply in self.live(parent=post)]),
            (card.repost_count, [repost.author for repost in reposts]),
        ):
            assert sum(account not in self.departed for account in accounts) <= count <= len(accounts)
        assert card.viewer_repost_id == next((repost.id for repost in reposts if repost.author == viewer), 0)
