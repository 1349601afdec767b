"""Training and evaluating a version from end to end, on a store that servers may be using."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from feed_server.app.core import Core
from feed_server.app.features import declared_fields
from feed_server.app.ranking import open_registry
from feed_server.app.text import embed_all
from feed_server.definitions.definition import FOR_YOU, HOME
from feed_server.definitions.lists import CompleteLists, FeedLists
from feed_server.definitions.records import FeedRecords
from feed_storage.records.clock import MINUTE
from feed_storage.store.contract import Store
from feed_tools.offline.engagements import first_engagements
from feed_tools.offline.first_stage import learn_first_stage
from feed_tools.offline.past_feeds import Community
from feed_tools.offline.served import judge_feeds
from ranker.evaluation.evaluate import engaging_actions, evaluate, unseen_cases
from ranker.evaluation.report import Evaluation
from ranker.scoring.scorer import Scorer
from ranker.training.material import Material, Progress, quietly, with_material
from ranker.training.options import MOST_ENGAGEMENTS, Options, Period, Source
from ranker.training.sources import logged_feeds, stored_cases
from ranker.training.train import train
from ranker.version import Version

T = TypeVar("T")
Read = TypeVar("Read")

# The first stage learns from this share of the training cases' period, the latest.
_FIRST_STAGE_SHARE = 0.3


async def train_version(core: Core, name: str, options: Options, progress: Progress = quietly) -> Version:
    """With its first stage. It is not published."""

    def work(community: Community) -> Version:
        version = train(name, community.material, options)
        manifest = version.manifest
        cases = stored_cases(community.material, Source(manifest.facts["source"]), options.period, options.feed)
        _, latest = cases.up_to(manifest.trained_until or 0).split(_FIRST_STAGE_SHARE)
        weights, blend = asyncio.run(learn_first_stage(version, community, latest))
        return dataclasses.replace(version, manifest=replace(manifest, first_stage=weights, first_stage_blend=blend))

    return await with_community(core, work, progress)


async def evaluate_version(
    core: Core,
    name: str,
    source: Source = Source.AUTO,
    period: Period | None = None,
    feed: str = "",
    most_engagements: int = MOST_ENGAGEMENTS,
    progress: Progress = quietly,
) -> Evaluation:
    """Compares a published version with the live one and with simple orders, and keeps the result with it."""
    registry = open_registry(core)
    version, live = await registry.load(name), await registry.load(await registry.live())

    def work(community: Community) -> Evaluation:
        # A feed that has never been served has no cases of its own, but it can be replayed all the same.
        exists = feed in (HOME, FOR_YOU, *(each.name for each in community.definitions))
        of_cases = "" if exists and feed not in logged_feeds(community.material) else feed
        unseen = unseen_cases(version, community.material, source, period or Period(), of_cases)
        report = evaluate(version, live, unseen)
        engagements = first_engagements(unseen, engaging_actions(version), most_engagements)
        if engagements.since > unseen.since:
            report.notes.append(
                "the feeds were judged on only the latest part of the period, whose posts fit in memory"
            )
        asyncio.run(judge_feeds(report, community, engagements, [Scorer(version), Scorer(live)], feed or report.feed))
        return report

    report = await with_community(core, work, progress)
    await registry.save_evaluation(name, msgspec.to_builtins(report))
    return report


async def with_community(core: Core, work: Callable[[Community], T], progress: Progress = quietly) -> T:
    """Runs the work on a thread, as `with_material` does."""
    await embed_all(core, progress)
    settings, loop = core.settings, asyncio.get_running_loop()
    definitions = list((await FeedRecords(core.store.documents).live()).values())

    # Its clock stands still, so that it is believed for however long the work takes.
    await (lists := CompleteLists(FeedLists(core.store), lambda: 0)).refresh()

    def read_store(read: Callable[[Store], Awaitable[Read]]) -> Read:
        async def on_the_loop() -> Read:
            return await read(core.store)

        return asyncio.run_coroutine_threadsafe(on_the_loop(), loop).result()

    def with_read(material: Material) -> T:
        return work(Community(material, read_store, definitions, lists))

    window, fields = round(settings.attribution_minutes * MINUTE), await declared_fields(core)
    return await with_material(
        with_read, core.store, core.history, core.blobs, window, settings.feature_repo, progress, fields
    )
