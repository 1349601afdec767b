"""Generated authors and viewers, and what each viewer makes of a post."""

import json
from dataclasses import dataclass
from math import exp
from random import Random

from feed_tools.simulation.topics import TOPICS
from homefeed.naming import GENERATED

AUTHORS = 64
_FOLLOWS = 24


@dataclass(frozen=True)
class Author:
    id: str
    topic: int
    skill: float

    def write(self, random: Random) -> tuple[str, str]:
        """A post's text and attributes. The attributes tell viewers how good it is; no model reads them."""
        quality = round(random.gauss(self.skill, 0.5), 2)
        return random.choice(TOPICS[self.topic].texts()), json.dumps({"topic": self.topic, "quality": quality})


@dataclass(frozen=True)
class Viewer:
    id: str
    topic: int
    follows: list[str]
    # Added to the log odds of every good response.
    keenness: float

    def responses(self, attributes: str, random: Random) -> list[str]:
        """Better posts, and those on the viewer's own topic, are liked more and hidden less."""
        post = json.loads(attributes)
        appeal = post["quality"] + 1.5 * (post["topic"] == self.topic)
        odds = {"click": 0.8 * appeal - 2 + self.keenness, "like": appeal - 2.2 + self.keenness}
        done = [action for action, log_odds in odds.items() if _happens(log_odds, random)]
        return done or ["hide"] * _happens(-1.2 * appeal - 3.5, random)


def author(number: int) -> Author:
    """The same in every run, as is a viewer, so that a model trained on one run suits the next."""
    topic = number % len(TOPICS)
    return Author(f"{GENERATED}{TOPICS[topic].member}-{number}", topic, Random(f"author {number}").gauss(0, 1))


def viewer(number: int) -> Viewer:
    random = Random(f"viewer {number}")
    follows = [author(each).id for each in random.sample(range(AUTHORS), _FOLLOWS)]
    return Viewer(f"{GENERATED}viewer-{number}", random.randrange(len(TOPICS)), follows, random.gauss(0, 0.5))


def _happens(log_odds: float, random: Random) -> bool:
    return random.random() < 1 / (1 + exp(-log_odds))
