"""The parts that a process can play."""

from enum import StrEnum


class Role(StrEnum):
    SERVER = "server"
    WORKER = "worker"
    RANKER = "ranker"
