"""What a server says of the generated community. A release and today's code are both asked with this."""

import homefeed

ACCOUNTS = ["author", "diarist", "recluse", "stashed", "club", "member", "fan", "friend", "blocked"]


def _line(post):
    counts = f"{post.like_count} likes, {post.reply_count} replies, {post.repost_count} reposts"
    renditions = sum(len(media.renditions) for media in post.media)
    return f"{post.post_id} {post.author_id}: {post.text} ({post.audience}, {counts}, {renditions} renditions)"


def answers_of(client):
    """Sorted, since a post whose entry a worker makes is placed by the time at which it does."""
    answers = {}
    for account in ACCOUNTS:
        feed = client.feed(account, order=homefeed.FEED_ORDER_CHRONOLOGICAL, exclude_recommendations=True, peek=True)
        profile = client.get_account(account).profile
        answers[account] = {
            "profile": [profile.kind, profile.display_name, profile.protected],
            "feed": sorted(_line(item.post) for item in feed),
            "posts": sorted(map(_line, client.list_posts(account, account))),
            "posts for a stranger": sorted(post.post_id for post in client.list_posts("stranger", account)),
            "followers": sorted(client.list_followers(account)),
            "barred": sorted([*client.list_blocks(account), *client.list_mutes(account)]),
        }
    return answers
