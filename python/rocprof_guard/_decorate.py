"""Turns a context manager into a decorator that also suits generators and coroutines."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

AnyFunction = Callable[..., Any]
F = TypeVar("F", bound=AnyFunction)
Context = AbstractContextManager[Any]


def wrap(function: F, make_wrapper: Callable[[AnyFunction], AnyFunction]) -> F:
    """Keeps the function's name and its kind of method. It refuses a class, which would cease to be one."""
    if isinstance(function, (staticmethod, classmethod)):
        return cast("F", type(function)(wrap(function.__func__, make_wrapper)))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"only a function can be decorated, not {function!r}")
    return cast("F", functools.wraps(function)(make_wrapper(function)))


def decorate(function: F, context: Context) -> F:
    """Enters `context` whenever the function's body runs, and leaves it whenever that body is suspended."""
    return wrap(function, functools.partial(_wrapper, context))


def _wrapper(context: Context, function: AnyFunction) -> AnyFunction:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with context:
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _drive(function(*args, **kwargs), context))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _drive_awaitable(function(*args, **kwargs), context)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        step = inner.asend(None)
        while True:
            try:
                item = await _drive_awaitable(step, context)
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except GeneratorExit:
                await _drive_awaitable(inner.aclose(), context)
                raise
            except BaseException as error:
                step = inner.athrow(error)

    kinds: list[tuple[bool, AnyFunction]] = [
        (inspect.isgeneratorfunction(function), generator),
        (inspect.iscoroutinefunction(function), coroutine),
        (inspect.isasyncgenfunction(function), async_generator),
    ]
    return next((wrapper for fits, wrapper in kinds if fits), plain)


def _drive(steps: Generator[Any, Any, Any], context: Context) -> Generator[Any, Any, Any]:
    resume: Callable[[Any], Any] = steps.send
    value = None
    while True:
        with context:
            try:
                item = resume(value)
            except StopIteration as end:
                return end.value
        try:
            resume, value = steps.send, (yield item)
        except GeneratorExit:
            with context:
                steps.close()
            raise
        except BaseException as error:
            resume, value = steps.throw, error


@types.coroutine
def _drive_awaitable(awaitable: Awaitable[Any], context: Context) -> Generator[Any, Any, Any]:
    return (yield from _drive(awaitable.__await__(), context))
