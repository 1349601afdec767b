"""The home feed: the posts of followed accounts and the viewer's own, with some recommendations."""

from candidates.filters import exclusions, polls, preferences, recommendations, ties
from candidates.policy import Policy
from candidates.sources.caller import proposed_by_caller
from candidates.sources.engaged import engaged_by_followed
from candidates.sources.followed import followed, followed_timeline
from candidates.sources.network import followed_by_followed
from candidates.sources.popular import newest, popular
from feed_server.feeds.feed import Feed
from feed_storage.caches import Caches
from feed_storage.tasks import Tasks


def home_feed(policy: Policy, caches: Caches, tasks: Tasks, list_seconds: int) -> Feed:
    """`list_seconds` is how long the lists that all viewers share are kept."""
    return Feed(
        name="home",
        sources=[
            followed,
            proposed_by_caller,
            engaged_by_followed,
            followed_by_followed,
            popular(caches, tasks, list_seconds),
            newest(caches, tasks, list_seconds),
        ],
        filters=[
            ties.not_followed,
            ties.barred,
            ties.unfollowed,
            exclusions.replies,
            exclusions.reposts,
            exclusions.recommendations,
            polls.polled_already,
            recommendations.too_old,
            recommendations.already_followed,
            recommendations.seen,
            recommendations.shown_less,
            exclusions.hidden,
            exclusions.pending,
            exclusions.replies_by_other_entries,
            preferences.languages,
            preferences.replies_to_unfollowed,
            preferences.muted_words,
            recommendations.not_public,
            polls.needless_announcement,
        ],
        policy=policy,
        tail=followed_timeline,
    )
