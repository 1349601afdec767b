"""Things that go wrong with the ranker of a server that runs in the test's process."""

from contextlib import contextmanager
from threading import Event

from feature_store.online import OnlineFeatures
from ranker.scoring import scorer
from ranker.scoring.scorer import Scorer
from ranker.serving import local
from tests.in_process import held, replaced


def failing():
    return replaced(Scorer, "finite_scores", lambda *_: 1 / 0)


def hanging():
    return held(OnlineFeatures, "read")


def overloaded():
    return replaced(local, "BACKLOG", 0)


@contextmanager
def burning_cpu():
    """A slow model. It runs until the block ends, in Python, so that it fights the event loop for the interpreter."""
    ended = Event()

    def burn(*_):
        while not ended.is_set():
            pass

    try:
        with replaced(scorer, "QUICK_STEPS", 0), replaced(Scorer, "finite_scores", burn):
            yield
    finally:
        ended.set()
