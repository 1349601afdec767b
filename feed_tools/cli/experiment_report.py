"""An experiment's report, for a terminal."""

from typing import TYPE_CHECKING

from feed_tools.cli.running import out
from feed_tools.cli.tables import plain, table

if TYPE_CHECKING:
    from homefeed.v1 import experiment_pb2 as pb


def heading(experiment: "pb.Experiment") -> str:
    status = "running" if experiment.running else f"shipped {experiment.shipped}" if experiment.shipped else "stopped"
    began = experiment.start_time.ToDatetime()
    return f"{experiment.name}: {status}; began {began:%Y-%m-%d %H:%M} UTC on the feed {experiment.feed}"


def print_report(report: "pb.GetExperimentReportResponse") -> None:
    experiment, split = report.experiment, report.split_check
    out.print(heading(experiment))
    if report.simulated:
        out.print("These viewers are simulated.")
    if report.sample < 1:
        out.print(f"The figures are of a random {report.sample:.2%} of the viewers; `experiment export` has them all.")
    control = next(result for result in report.variants if result.name == experiment.control)
    for result in report.variants:
        if result.name != control.name:
            effect = f"effect ({report.confidence:.0%} interval)"
            out.print("", table(["", control.name, result.name, effect], _rows(control, result)), "", sep="\n")
            out.print(result.explanation, style="bold", soft_wrap=True)
    if split.passed:
        out.print("\nSplit check: passed.")
    else:
        out.print(f"\nSplit check: FAILED (p = {split.p_value:.1g}). Look for lost exposures in `homefeed status`.")
        for period in split.periods:
            for name in sorted(period.viewers):
                expected = period.expected_shares[name] * sum(period.viewers.values())
                out.print(f"  {name}: {period.viewers[name]:,} viewers, where about {expected:,.0f} were expected")
    if len(split.periods) > 1:
        out.print(f"The shares changed, so variants are compared within each of {len(split.periods)} periods.")
    for mark in experiment.marks:
        out.print(f"{mark.time.ToDatetime():%Y-%m-%d %H:%M}  {mark.kind}: {plain(mark.text)}", soft_wrap=True)


def _rows(control: "pb.VariantResult", result: "pb.VariantResult") -> list[tuple[str, ...]]:
    from feed_server.experiments.verdicts import in_figures

    rows: list[tuple[str, ...]] = [
        ("viewers", f"{control.viewers:,}", f"{result.viewers:,}", ""),
        ("sessions", f"{control.sessions:,}", f"{result.sessions:,}", ""),
    ]
    for index, (base, metric) in enumerate(zip(control.metrics, result.metrics, strict=True)):
        name = metric.name if index else f"{metric.name} (primary)"
        values = [f"{each.value:.4g}" if each.HasField("value") else "-" for each in (base, metric)]
        if metric.HasField("effect"):
            values[0] = f"{metric.effect.control_value:.4g}"
        # An action that nobody took would only bury the others.
        if not index or base.value or metric.value or "_per_" not in name:
            rows.append((name, *values, in_figures(metric.effect) if metric.effect.HasField("low") else ""))
    return [*rows, ("latency_p99_ms", f"{control.latency_p99_ms:.4g}", f"{result.latency_p99_ms:.4g}", "")]
