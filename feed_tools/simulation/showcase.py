"""What a generated community lacks to look like an app's: names, pictures, and hashtags that trend."""

import asyncio
from collections.abc import Iterable
from io import BytesIO
from random import Random
from urllib.request import ProxyHandler, Request, build_opener

from PIL import Image, ImageDraw

import homefeed
from feed_tools.simulation.topics import TOPICS
from homefeed.naming import GENERATED

# Each hashtag, and how many accounts take it up.
_HASHTAGS = {"WeekendProject": 4, "FirstTry": 3}
# From the sky to the nearest hill.
_PALETTES = (
    ("#f6e3c5", "#e9b49a", "#b98394", "#6d5d84", "#35405f"),
    ("#e1eff0", "#a9cfd0", "#6fa8a6", "#3f7b78", "#22494d"),
    ("#fbf0d0", "#e6cf8b", "#b7b06a", "#76895a", "#3d5a45"),
)
_WIDTH, _HEIGHT = 960, 420


async def name_accounts(client: homefeed.AsyncClient, accounts: Iterable[str]) -> None:
    """`generated-baker-12` is shown as `Baker 12`."""
    names = {account: account.removeprefix(GENERATED).replace("-", " ").capitalize() for account in accounts}
    await asyncio.gather(*(client.update_account(account, display_name=name) for account, name in names.items()))


async def post_news(client: homefeed.AsyncClient, viewer: str, accounts: Iterable[str]) -> int:
    """Posts hashtags: with a picture by a few whom the viewer follows, and without by others. Returns the last ID."""
    random, last = Random(1), 0
    followed = sorted([account async for account in client.list_following(viewer)])
    hashtags = [hashtag for hashtag, many in _HASHTAGS.items() for _ in range(many)]
    palettes = dict(zip(random.sample(followed, len(_PALETTES)), _PALETTES, strict=True))
    strangers = random.sample(sorted(set(accounts) - {viewer, *followed}), len(hashtags) - len(palettes))
    random.shuffle(hashtags)
    for author, hashtag in zip([*strangers, *palettes], hashtags, strict=True):
        topic = next(topic for topic in TOPICS if topic.member in author)
        media = [await _upload(client, author, _hills(random, palettes[author]))] if author in palettes else []
        last = (await client.create_post(author, f"{random.choice(topic.texts())} #{hashtag}", media=media)).post_id
    return last


async def _upload(client: homefeed.AsyncClient, author: str, picture: bytes) -> homefeed.NewMedia:
    created = await client.create_upload(author, "image/png", len(picture))
    put = Request(created.upload_url, picture, {"Content-Type": "image/png"}, method="PUT")
    # The server is on loopback, where a proxy could not reach it.
    await asyncio.to_thread(lambda: build_opener(ProxyHandler({})).open(put).close())
    await client.finish_upload(author, created.upload.upload_id)
    return homefeed.NewMedia(upload_id=created.upload.upload_id, description="A generated picture of hills")


def _hills(random: Random, palette: tuple[str, ...]) -> bytes:
    sky, *hills = palette
    image = Image.new("RGB", (_WIDTH, _HEIGHT), sky)
    draw = ImageDraw.Draw(image)
    draw.circle((random.randint(150, _WIDTH - 150), 100), 48, "#fffdf5")
    for row, colour in enumerate(hills):
        ridge = [(x, 165 + 62 * row + random.randint(-42, 42)) for x in range(0, _WIDTH + 1, 120)]
        draw.polygon([*ridge, (_WIDTH, _HEIGHT), (0, _HEIGHT)], colour)
    file = BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
