"""Hooks written as observers, which can look at a function's work but cannot change it."""

from collections.abc import Callable, Generator
from typing import Any

from ...recording import Recorder
from .. import Framework
from ..base import Adapter
from ..patch import Wrapper
from .memory import Memory
from .run import Dialogue, Ending

Observer = Generator[None, Ending, None]
"""Gets the instance and the arguments. The original runs at its one `yield`, which gives the `Ending`.
An observer that returns without yielding has no interest in this call."""

_BLIND_TO = {
    "run": "runs",
    "model": "model requests and responses",
    "tool": "tool executions",
    "approval": "approvals",
    "store": "writes to the store",
}


class DialogueAdapter(Adapter):
    def __init__(self, framework: Framework, version: str, recorder: Recorder) -> None:
        super().__init__(framework, version, recorder)
        self.memory = Memory(recorder)
        self.live: dict[int, Any] = {}
        """The runs in progress, each a `Dialogue`, by the id of an object that hooks can reach."""

    def watch(self, name: str, target: str, wrapper: Wrapper, *, optional: bool = False) -> None:
        """`target` is `module:function` or `module:Class.method`."""
        module, attribute = target.split(":")
        self.hook(name, module, attribute, wrapper, blind_to=_BLIND_TO[name], optional=optional)

    def begin(self, handle: object, dialogue: Dialogue) -> None:
        self.live[id(handle)] = dialogue
        if not self.sees("store"):
            dialogue.run.stores = False
        if not (self.sees("model") and self.sees("tool")):
            dialogue.blind()

    def failed(self, error: Exception) -> None:
        """The hook may have missed a fact of any run in progress, so none of them is judged by absence."""
        super().failed(error)
        for dialogue in list(self.live.values()):
            dialogue.blind()

    def before(self, look: Callable[..., None]) -> Wrapper:
        def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            try:
                look(instance, *args, **kwargs)
            except Exception as error:
                self.failed(error)
            return wrapped(*args, **kwargs)

        return wrapper

    def after(self, look: Callable[..., None]) -> Wrapper:
        """`look` gets the result in place of the instance, unless the result is None."""

        def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            result = wrapped(*args, **kwargs)
            try:
                if result is not None:
                    look(result, *args, **kwargs)
            except Exception as error:
                self.failed(error)
            return result

        return wrapper

    def around(self, observe: Callable[..., Observer]) -> Wrapper:
        def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            observer = self._start(observe, instance, args, kwargs)
            try:
                result = wrapped(*args, **kwargs)
            except BaseException as error:
                self._finish(observer, None, error)
                raise
            self._finish(observer, result, None)
            return result

        return wrapper

    def around_async(self, observe: Callable[..., Observer]) -> Wrapper:
        async def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            observer = self._start(observe, instance, args, kwargs)
            try:
                result = await wrapped(*args, **kwargs)
            except BaseException as error:
                self._finish(observer, None, error)
                raise
            self._finish(observer, result, None)
            return result

        return wrapper

    def around_block(self, observe: Callable[..., Observer]) -> Wrapper:
        """For a function that returns an async context manager. The result is what that yielded."""
        return lambda wrapped, instance, args, kwargs: _Block(
            self, wrapped(*args, **kwargs), lambda: self._start(observe, instance, args, kwargs)
        )

    def _start(
        self, observe: Callable[..., Observer], instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Observer | None:
        try:
            observer = observe(instance, *args, **kwargs)
            return observer if next(observer, self) is None else None
        except Exception as error:
            self.failed(error)
            return None

    def _finish(self, observer: Observer | None, result: Any, error: BaseException | None) -> None:
        if observer is not None:
            try:
                observer.send((result, error))
            except StopIteration:
                pass
            except Exception as fault:
                self.failed(fault)


class _Block:
    __slots__ = ("_adapter", "_inner", "_observer", "_start", "_value")

    def __init__(self, adapter: DialogueAdapter, inner: Any, start: Callable[[], Observer | None]) -> None:
        self._adapter, self._inner, self._start = adapter, inner, start

    async def __aenter__(self) -> Any:
        self._observer = self._start()
        try:
            self._value = await self._inner.__aenter__()
        except BaseException as error:
            self._adapter._finish(self._observer, None, error)
            raise
        return self._value

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        try:
            handled = await self._inner.__aexit__(kind, error, traceback)
        except BaseException as other:
            self._adapter._finish(self._observer, self._value, other)
            raise
        self._adapter._finish(self._observer, self._value, None if handled else error)
        return handled
