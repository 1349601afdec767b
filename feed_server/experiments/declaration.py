"""The experiment file's schema, with errors that give the field and the cause of each mistake."""

from typing import Annotated, Any, Literal

from pydantic import Field

from feed_server.experiments.metric_names import REPORTED, check_primary_metric
from feed_server.toml_files import Table, read_table
from feed_storage.errors import Invalid
from ranker.version import MOST_BLEND

# The feed that an experiment is about, unless it names another.
DEFAULT_FEED = "home"
USUAL_CAP_PERCENTILE = 99
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Text = Annotated[str, Field(min_length=1, max_length=256)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class Treatment(Table):
    """What a feed does differently. What is unset stays as it is for everyone else."""

    order: Literal["ranked", "chronological"] | None = Field(default=None, description="The order of the feed.")
    model: Text | None = Field(default=None, description="The model version.")
    weights: dict[Text, Weight] | None = Field(default=None, description="Replace the model's own, action by action.")
    ranked_candidates: int | None = Field(default=None, ge=1, le=500, description="How many the model ranks.")
    first_stage_blend: float | None = Field(
        default=None, ge=0, le=MOST_BLEND, description="How much the cheap score counts beside the model's. 0 is off."
    )
    recommendation_share: float | None = Field(
        default=None, ge=0, le=1, description="The most slots that recommendations take among fresh followed posts."
    )
    fresh_hours: float | None = Field(
        default=None, ge=0, le=1e6, description="How long a followed post has a claim to the followed posts' share."
    )
    exploration_share: float | None = Field(
        default=None, ge=0, le=0.5, description="The share of the recommendations' slots that go to new posts by lot."
    )
    author_spread: int | None = Field(default=None, ge=1, le=500, description="The most posts in a row by one author.")
    author_limit: int | None = Field(
        default=None, ge=1, le=20, description="The most posts in any 20 by one author, or from one reposter or group."
    )
    conversation_limit: int | None = Field(
        default=None, ge=1, le=20, description="The most posts in any 20 of one conversation."
    )
    refresh_minutes: int | None = Field(
        default=None, ge=0, le=1440, description="How long served posts stay demoted after the viewer's last page."
    )
    own_post_minutes: int | None = Field(
        default=None, ge=0, le=1440, description="How long the viewer's own new post comes first."
    )

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name in Treatment.model_fields if (value := getattr(self, name)) is not None}

    def under(self, other: "Treatment") -> "Treatment":
        """With the other's settings in place of its own, and the other's weights action by action."""
        weights = {**(self.weights or {}), **(other.weights or {})}
        return Treatment.model_validate(self.settings | other.settings | {"weights": weights or None})


class Variant(Treatment):
    """A treatment, and who gets it."""

    percent: float = Field(ge=0, le=100, description="Of all viewers, in steps of 0.01.")
    forced: list[Text] = Field(
        default=[], max_length=100, description="Viewers who always get this variant, and are left out of the results."
    )


class Guardrails(Table):
    """A variant stops by itself once a rate is surely above the control's by more than its margin."""

    hide_rate: float = Field(default=0.01, ge=0, le=1, description="A viewer's hides for each post served.")
    fallback_rate: float = Field(default=0.02, ge=0, le=1, description="The share of sessions that fell back.")


class Declaration(Table):
    """An A/B experiment of homefeed."""

    name: Name = Field(description="Never used twice.")
    feed: Name = Field(default=DEFAULT_FEED, description="The feed that it is about: built in, or one of your own.")
    variants: dict[Name, Variant] = Field(min_length=2, max_length=10, description="By name.")
    control: Name | None = Field(default=None, description="By default the variant named control, or else the first.")
    layer: Name | None = Field(
        default=None, description="Experiments in one layer share no viewers. By default the experiment's name."
    )
    primary_metric: str = Field(default="like_per_viewer", max_length=80, description="Decides the verdict.")
    lower_is_better: bool | None = Field(
        default=None, description="Of the primary metric. By default true for hides, fallbacks and latency."
    )
    min_days: float = Field(default=0, ge=0, le=365, description="No verdict is given sooner.")
    guardrails: Guardrails = Guardrails()
    eligible: dict[Text, Annotated[list[Text], Field(min_length=1)]] = Field(
        default={}, description="A request is eligible if its context has, for each key, one of these values."
    )
    breakdowns: dict[Text, Annotated[list[Text], Field(min_length=1, max_length=20)]] = Field(
        default={}, max_length=5, description="Keys of the context, and the values that get results of their own."
    )
    cuped_days: float = Field(
        default=14, ge=0, le=90, description="The days of earlier activity that effects are adjusted for. 0 is off."
    )
    cap_percentile: float | None = Field(
        default=None,
        ge=90,
        le=100,
        description="Where outliers are capped. 100 is off. By default 99, and off for reported numbers.",
    )

    @property
    def control_name(self) -> str:
        return self.control or ("control" if "control" in self.variants else next(iter(self.variants)))

    @property
    def layer_name(self) -> str:
        return self.layer or self.name

    @property
    def varied(self) -> set[str]:
        return {setting for variant in self.variants.values() for setting in variant.settings}

    def percentile_for(self, metric: str) -> float:
        """A reported number is often money, where the few largest values are real and count in full."""
        return self.cap_percentile or (100 if metric.startswith(REPORTED) else USUAL_CAP_PERCENTILE)


def read_declaration(text: str) -> Declaration:
    declaration = read_table(text, Declaration, "homefeed experiment schema")
    _check_variants(declaration)
    check_primary_metric(declaration.primary_metric)
    for key, values in declaration.breakdowns.items():
        if len(set(values)) < len(values):
            raise Invalid(f"breakdowns.{key}: a value comes twice")
    return declaration


def _check_variants(declaration: Declaration) -> None:
    variants, forced = declaration.variants, set[str]()
    if declaration.control_name not in variants:
        raise Invalid(f"control: {declaration.control} is not one of the variants ({', '.join(variants)})")
    for name, variant in variants.items():
        if round(variant.percent, 2) != variant.percent:
            raise Invalid(f"variants.{name}.percent: must be a multiple of 0.01")
        if variant.order == "chronological" and (idle := sorted(variant.settings.keys() - {"order"})):
            raise Invalid(f"variants.{name}.{idle[0]}: has no effect in chronological order; remove one of the two")
        if twice := forced.intersection(variant.forced):
            raise Invalid(f"variants.{name}.forced: {min(twice)!r} is forced into another variant too")
        forced.update(variant.forced)
    if (total := round(sum(variant.percent for variant in variants.values()), 2)) > 100:
        raise Invalid(f"variants: the percentages add up to {total:g}, which is more than 100")
