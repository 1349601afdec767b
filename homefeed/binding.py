"""Lets a call be written once, as a plan, and be a method of both clients with its keywords and types intact."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from homefeed.paging import AsyncPager, Item, Page, Pager

if TYPE_CHECKING:
    import grpc

P = ParamSpec("P")
Request = TypeVar("Request")
Response = TypeVar("Response")
Result = TypeVar("Result")


@dataclass(frozen=True)
class CallPlan(Generic[Request, Response, Result]):
    """What to send, and what the caller gets of the response."""

    rpc: grpc.UnaryUnaryMultiCallable[Request, Response]
    request: Request
    result_of: Callable[[Response], Result]
    # Added to the client's timeout, for a call that is known to be slow.
    extra_seconds: float = 0

    def timeout(self, usual: float | None) -> float | None:
        return None if usual is None else usual + self.extra_seconds


class Blocking:
    """The base of `Client`. It tells type checkers that a call returns its result."""


class Awaiting:
    """The base of `AsyncClient`. It tells type checkers that a call returns a coroutine."""


class _Method:
    def __init__(self, plan: Callable[..., CallPlan[Any, Any, Any]], runner: str) -> None:
        @wraps(plan)
        def method(client: object, *args: Any, **kwargs: Any) -> Any:
            return getattr(client, runner)(plan(client, *args, **kwargs))

        # For `help`, which would otherwise show the plan as the result.
        vars(method)["__signature__"] = signature(plan).replace(return_annotation=signature(plan).empty)
        self._method = method

    def _bound_to(self, client: object) -> Any:
        return self._method if client is None else MethodType(self._method, client)


class Call(_Method, Generic[P, Result]):
    """Decorates a plan, which a `Client` then runs at once, and an `AsyncClient` when awaited."""

    def __init__(self, plan: Callable[Concatenate[Any, P], CallPlan[Any, Any, Result]]) -> None:
        super().__init__(plan, "_run")

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Result]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, Result]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Any:
        return self._bound_to(client)


class Listing(_Method, Generic[P, Page, Item]):
    """Decorates the plan of a first page, from which either client makes a lazy iterator."""

    def __init__(self, plan: Callable[Concatenate[Any, P], CallPlan[Any, Page, Iterable[Item]]]) -> None:
        super().__init__(plan, "_iterate")
        self._plan = plan

    def one_page(self) -> Call[P, Page]:
        """A call with the same arguments, whose result is the one response."""

        @wraps(self._plan, assigned=("__module__", "__annotations__"))
        def one_page(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> CallPlan[Any, Page, Page]:
            """One page, as the server sends it."""
            plan = self._plan(client, *args, **kwargs)
            return CallPlan(plan.rpc, plan.request, lambda page: page)

        return Call(one_page)

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Pager[Page, Item]]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, AsyncPager[Page, Item]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Any:
        return self._bound_to(client)
