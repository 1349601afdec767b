"""What `train` and `evaluate` print."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from rich.console import RenderableType

from feed_tools.cli.tables import table

if TYPE_CHECKING:
    from ranker.evaluation.report import Evaluation, ServedFeed
    from ranker.version import Version


def trained(version: "Version") -> Iterator[RenderableType]:
    name, facts = version.name, version.manifest.facts
    period = _period(facts["since"], version.manifest.trained_until or 0)
    yield f"Trained {name} on {facts['cases']:,} cases ({_origin(facts['source'], facts['feed'])}), {period}."
    yield table(
        ["action", "weight", "examples", "trees"],
        (
            [head, f"{weight:g}", f"{facts['examples'][head]:,}", str(facts["trees"][head])]
            for head, weight in version.weights.items()
        ),
    )
    for head, cause in facts["left_out"].items():
        yield f"Left out {head}: {cause}."
    later = f"on the {facts['later_cases']:,} later cases" if facts["later_cases"] else "once there are later cases"
    yield f"Judge it {later} with: homefeed evaluate {name}"
    yield f"Make it live with: homefeed model promote {name}"


def evaluated(report: "Evaluation") -> Iterator[RenderableType]:
    labels, period = (
        {"model": report.version, "live": f"live ({report.live_version})"},
        _period(report.since, report.until),
    )
    if report.served:
        sampled = f"a sample of {report.judged_engagements:,} of " * (report.judged_engagements < report.engagements)
        engagements = f"{sampled}{report.engagements:,} engagements"
        yield f"The feeds that {report.version} would have served, before {engagements}, {period}."
    for name, feed in report.served.items():
        yield f"\n{name}, with 95% intervals:"
        yield from _served(feed, labels)
    yield f"\nThe model alone, on {report.cases:,} cases ({_origin(report.source, report.feed)}), {period}:"
    if report.ndcg_at_10:
        yield table(
            ["order", "NDCG@10", "95% interval", f"lead of {report.version}"],
            (
                [
                    labels.get(order, order.replace("_", " ")),
                    f"{value:.3f}",
                    " to ".join(f"{end:.3f}" for end in report.ndcg_at_10_interval[order]),
                    " to ".join(f"{end:+.3f}" for end in report.lead_interval.get(order, ())),
                ]
                for order, value in report.ndcg_at_10.items()
            ),
        )
    if report.auc:
        headings = ["action", "AUC", "live's AUC", "log loss", "predicted", "true rate", "examples"]
        yield table(headings, (_head_row(report, head) for head in report.auc))
    if (surviving := report.top_20_surviving_cheap_cut) is not None:
        yield f"Of its top 20 among the 500 newest posts, {surviving:.1f} are in the cheap score's top 100."
    for note in report.notes:
        yield f"Note: {note}."


def _served(feed: "ServedFeed", labels: Mapping[str, str]) -> Iterator[RenderableType]:
    measures = (
        (feed.ndcg_at_10, feed.ndcg_at_10_interval),
        (feed.recall_at_20, feed.recall_at_20_interval),
        (feed.recall_at_100, feed.recall_at_100_interval),
    )
    yield table(
        ["order", "NDCG@10", "recall@20", "recall@100", "lead in NDCG@10"],
        (
            [
                labels.get(order, order.replace("_", " ")),
                *(
                    f"{values[order]:.3f} ±{max(abs(end - values[order]) for end in ends[order]):.3f}"
                    for values, ends in measures
                ),
                " to ".join(f"{end:+.3f}" for end in feed.lead_interval.get(order, ())),
            ]
            for order in feed.ndcg_at_10
        ),
    )
    lost = ", ".join(f"{stage.replace('_', ' ')} {share:.1%}" for stage, share in feed.lost_at.items())
    yield f"Kept off the first page by: {lost}."
    sources = sorted(feed.sources.items(), key=lambda each: -each[1].found)
    if rows := [[name, f"{recall.found:.1%}", f"{recall.alone:.1%}"] for name, recall in sources if recall.found]:
        yield table(["source", "found", "found by no other"], rows)
    if feed.top_20_surviving is not None:
        yield f"Of the model's top 20 among all candidates, {feed.top_20_surviving:.1f} survive the first stage."
    spread = feed.spread
    yield f"A page has {spread.authors_on_a_page:.1f} authors, and {spread.authors_shown:.0%} of authors were on one."
    if spread.pages_differ is not None:
        yield f"Two viewers' pages differ in {spread.pages_differ:.0%} of their posts."


def _head_row(report: "Evaluation", head: str) -> list[str]:
    row = [head, f"{report.auc[head]:.3f}", f"{report.live_auc[head]:.3f}" if head in report.live_auc else ""]
    if rates := report.calibration.get(head):
        row += [f"{figure:.4f}" for figure in (report.log_loss[head], rates.mean_prediction, rates.true_rate)]
        row.append(f"{rates.examples:,}")
    return row


def _origin(source: str, feed: str) -> str:
    return f"{source} of {feed}" if feed else source


def _period(since: int, until: int) -> str:
    return " to ".join(f"{datetime.fromtimestamp(time / 1000, UTC):%Y-%m-%d %H:%M}" for time in (since, until))
