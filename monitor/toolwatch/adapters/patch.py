"""What stands in for a hooked function. It can be inspected, pickled and copied as the original could."""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import wrapt

Wrapper = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]
"""As in wrapt: the bound original, the instance, and the arguments."""
_FIXED_ATTRIBUTES = {"__wrapped__", "__override__", "__isabstractmethod__"}


def is_plain(function: Any) -> bool:
    """Whether `plain_patch` can pass for it. A mock is a function too, but its attributes change."""
    generates = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
    if type(function) is not FunctionType or function.__code__.co_flags & generates:
        return False
    return vars(function).keys() <= _FIXED_ATTRIBUTES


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
    made: Any = functools.wraps(function)(async_patch if inspect.iscoroutinefunction(function) else patch)
    with contextlib.suppress(NameError):  # from Python 3.14, it evaluates the annotations
        made.__signature__ = inspect.signature(function)  # `getfullargspec` does not follow `__wrapped__`
    return made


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
