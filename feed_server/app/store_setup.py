"""Prepares a CQL store and its topics in Kafka, or brings them up to date."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from feature_store.online.editions import Edition, change_edition
from feed_server.app.core import open_blobs
from feed_server.app.settings import Settings
from feed_storage.activity.kafka.brokers import Brokers
from feed_storage.activity.kafka.setup import replicas_for, set_up_topics
from feed_storage.activity.kafka_url import parse_kafka_url
from feed_storage.archive.catalog import Catalogs
from feed_storage.archive.moving import move_history
from feed_storage.archive.writing import ArchiveWriter
from feed_storage.errors import NotAllowed
from feed_storage.records.clock import system_clock
from feed_storage.store.cql import CqlStore, schema
from feed_storage.store.cql.schema import FORMAT_VERSION
from feed_storage.store.cql_url import parse_url


@dataclass(frozen=True)
class SetupOptions:
    replicas: int | None = None
    kafka_replicas: int | None = None
    partitions: int | None = None
    replace_topics: bool = False


async def set_up_store(
    settings: Settings, options: SetupOptions, advanced: Callable[[int, int], None] = lambda *_: None
) -> list[str]:
    """Returns what it did. `advanced` is told how many rows of history have moved, and how many there are.

    A second run finishes one that was cut short. The topics come last, as no process starts without them.
    """
    url = parse_url(settings.store_url or "")
    with closing(Brokers(parse_kafka_url(settings.kafka_url))) as brokers:
        # First, so that a mistake in Kafka's URL leaves the store as the older release can use it.
        kafka_replicas = await replicas_for(brokers, options.kafka_replicas)
        found = await asyncio.to_thread(schema.set_up, url, options.replicas)
        with closing(CqlStore(url)) as store:
            length, moved = await store.first_history.length(), 0
            if await store.first_history.exists():
                await _move(settings, store, length, advanced)
                await store.first_history.drop()
                moved = length
            topics = await set_up_topics(
                brokers,
                store.database,
                kafka_replicas,
                options.partitions,
                had_history=length > 0,
                replace=options.replace_topics,
            )
            if options.replace_topics:
                await change_edition(store, partial(_for_topics, topics.base))
    done = f"was migrated from format {found}" if found else "is set up"
    return [
        f"The store at {url} {'was up to date' if found == FORMAT_VERSION else done}, and has format {FORMAT_VERSION}.",
        *(
            [f"Its history of {moved:,} rows is in the archive, in {settings.blob_url or settings.data_dir}."]
            if moved
            else []
        ),
        f"Its activity log is in Kafka at {brokers.url}, in {topics.partitions} partitions.",
    ]


def _for_topics(first_offset: int, edition: Edition) -> Edition:
    """Features that were folded from earlier topics lack what was lost with them, so the next worker rebuilds them."""
    is_current = min(edition.built_until.values(), default=0) >= first_offset
    return edition if is_current else Edition(edition.number + 1, is_built=False)


async def _move(settings: Settings, store: CqlStore, length: int, advanced: Callable[[int, int], None]) -> None:
    if length and not (settings.blob_url or settings.data_dir.exists()):
        raise NotAllowed(
            f"the history must move to the archive, and there is no data directory {settings.data_dir.absolute()}:"
            " set HOMEFEED_BLOB_URL or HOMEFEED_DATA_DIR as the workers have it, and run this again"
        )
    with open_blobs(settings) as blobs:
        archive = ArchiveWriter(store, Catalogs(store.documents, blobs), system_clock)
        await move_history(store.first_history, archive, lambda done: advanced(done, length))
