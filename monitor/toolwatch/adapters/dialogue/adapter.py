"""An adapter whose runs are dialogues."""

from typing import Any

from ...recording import Recorder
from .. import Framework
from ..patch import Decorator, Wrapper
from .hooks import Hooks
from .memory import Memory
from .run import Dialogue

_BLIND_TO = {
    "run": "runs",
    "model": "model requests and responses",
    "tool": "tool executions",
    "approval": "approvals",
    "store": "writes to the store",
}


class DialogueAdapter(Hooks):
    def __init__(self, framework: Framework, version: str, recorder: Recorder) -> None:
        super().__init__(framework, version, recorder)
        self.memory = Memory(recorder)
        self.live: dict[int, Any] = {}
        """The runs in progress, each a `Dialogue`, by the id of an object that hooks can reach."""

    def watch(self, name: str, target: str, wrapper: Wrapper | Decorator, *, optional: bool = False) -> None:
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
