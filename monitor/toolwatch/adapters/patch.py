"""What stands in for a hooked function. It can be inspected, pickled and copied as the original could."""

import copy
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import wrapt

Wrapper = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]
"""As in wrapt: the bound original, the instance, and the arguments."""


def is_plain(function: object) -> bool:
    """Whether `plain_patch` can pass for it."""
    generates = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
    return type(function) is FunctionType and not function.__code__.co_flags & generates


def plain_patch(function: FunctionType, wrapper: Wrapper, *, enabled: object, binds: bool) -> Any:
    """Half the cost of a `Patch`. Not for an app's own class, which cloudpickle may send by value."""

    def patch(*args: Any, **kwargs: Any) -> Any:
        if enabled and not binds:
            return wrapper(function, None, args, kwargs)
        if enabled and args:
            return wrapper(MethodType(function, args[0]), args[0], args[1:], kwargs)
        return function(*args, **kwargs)

    async def async_function(*args: Any, **kwargs: Any) -> Any:
        return await (wrapper(function, None, args, kwargs) if enabled else function(*args, **kwargs))

    async def async_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        bound = MethodType(function, self)
        return await (wrapper(bound, self, args, kwargs) if enabled else bound(*args, **kwargs))

    async_patch = async_method if binds else async_function
    return functools.wraps(function)(async_patch if inspect.iscoroutinefunction(function) else patch)


class _BoundPatch(wrapt.BoundFunctionWrapper):  # type: ignore[type-arg]
    def __reduce_ex__(self, protocol: Any) -> Any:
        if self._self_instance is None:
            return getattr, (self._self_owner, self.__name__)
        return getattr, (self._self_instance, self.__name__)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        instance = self._self_instance
        return self if instance is None else getattr(copy.deepcopy(instance, memo), self.__name__)


class Patch(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    __bound_function_wrapper__ = _BoundPatch

    def __reduce_ex__(self, protocol: Any) -> Any:
        """cloudpickle sends the classes of `__main__` by value. They leave without the hook."""
        return copy.copy, (self.__wrapped__,)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self
