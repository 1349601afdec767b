"""Sums a report up in a sentence, and says what to do next."""

from feed_server.experiments.verdicts import Grounds, in_figures
from homefeed.v1 import experiment_pb2 as pb


def advise(report: pb.GetExperimentReportResponse, grounds: Grounds) -> None:
    experiment = grounds.experiment
    control = experiment.declaration.control_name
    rivals = [result for result in report.variants if result.name != control]
    better = [result for result in rivals if result.verdict == pb.VERDICT_BETTER]
    # A variant that was stopped, perhaps by a guardrail, is the best only if no other is better than the control.
    best = max(better, key=lambda each: (each.name not in experiment.stopped, _size(each)), default=None)
    worse = [result.name for result in rivals if result.verdict == pb.VERDICT_WORSE]
    metric = experiment.declaration.primary_metric
    if not report.split_check.passed:
        report.conclusion = "The results can't be trusted, because the variants did not get their shares of viewers."
    elif best:
        report.conclusion = f"{best.name} is better than {control} on {metric}: {in_figures(best.metrics[0].effect)}."
    elif worse:
        names = f"{' and '.join(worse)} {'is' if len(worse) == 1 else 'are'}"
        report.conclusion = f"{names} worse than {control} on {metric}, and no variant is known to be better."
    else:
        known = "was found" if experiment.ended else "is known yet"
        report.conclusion = f"No variant {known} to be better or worse than {control} on {metric}."
    report.next_step.CopyFrom(_next_step(grounds, best.name if best else "", worse))


def _size(result: pb.VariantResult) -> float:
    return abs(result.metrics[0].effect.difference)


def _next_step(grounds: Grounds, best: str, worse: list[str]) -> pb.NextStep:
    experiment = grounds.experiment
    control = experiment.declaration.control_name
    if experiment.shipped:
        undoing = "" if experiment.shipped == control else f" To undo that, ship {control}."
        return pb.NextStep(text=f"Nothing is left to do: {experiment.shipped} was shipped.{undoing}")
    if not grounds.split_passed:
        text = "Look for dropped exposures in the server's status, and run the experiment again under a new name."
        return pb.NextStep(advice=pb.ADVICE_INVESTIGATE, text=text)
    if best and best not in experiment.stopped:
        return pb.NextStep(advice=pb.ADVICE_SHIP, variant=best, text=f"Ship {best}, so that every viewer gets it.")
    left = [name for name in experiment.variants if name != control and name not in experiment.stopped]
    losers = [name for name in left if name in worse]
    has_control_won = bool(worse) and losers == left
    # Stopping gives everyone the default, which is not the control if that has settings of its own.
    if has_control_won and experiment.declaration.variants[control].settings and control not in experiment.stopped:
        return pb.NextStep(advice=pb.ADVICE_SHIP, variant=control, text=f"Ship {control}, which did best.")
    if experiment.ended:
        return pb.NextStep(text="Nothing is left to do: the experiment has ended, and every viewer gets the default.")
    if has_control_won:
        return pb.NextStep(advice=pb.ADVICE_STOP, text="Stop the experiment, so that every viewer gets the default.")
    if losers:
        return pb.NextStep(advice=pb.ADVICE_STOP, variant=losers[0], text=f"Stop {losers[0]}, and let the others run.")
    if grounds.is_early:
        text = f"Let it run. Its file allows no verdict until day {experiment.declaration.min_days:g} is over."
        return pb.NextStep(advice=pb.ADVICE_WAIT, text=text)
    return pb.NextStep(advice=pb.ADVICE_WAIT, text="Let it run. Looking again, however often, does no harm.")
