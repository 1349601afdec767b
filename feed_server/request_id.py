"""The ID of the call that is being handled. Its log lines, its trace and its page all carry it."""

from contextvars import ContextVar

REQUEST_ID = ContextVar("request_id", default="")
