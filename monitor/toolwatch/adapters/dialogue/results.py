"""Whether a prompt passes a tool's result on."""

import dataclasses
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

_QUOTE = 64
"""How much of a value a prompt has to hold, since apps cut long ones."""
_TELLING = 16
"""Text this long is in no prompt by chance."""
_MAX_VALUES = 64
_ESCAPED = re.compile(r"""[\n\r\t"'\\]""")


def is_quoted(result: Any, prose: Iterable[Any], before: Iterable[Any]) -> bool:
    """`before` is the prose from before the call, where a word such as "success" is not the result."""
    passages = Counter(map(str, prose))
    new = passages - Counter(map(str, before))
    result = getattr(result, "content", result)
    for value in itertools.islice(_values(result, 4), _MAX_VALUES):
        pieces = _ESCAPED.split(value[:_QUOTE])  # each way of formatting escapes these differently
        longest = max(pieces, key=len)
        for piece in pieces:
            if piece and (piece is longest or len(piece) > 3):
                forms = piece, json.dumps(piece)[1:-1]
                where = passages if len(piece) >= _TELLING else new
                if any(form in passage for passage in where for form in forms):
                    return True
    return False


def _values(result: Any, depth: int) -> Iterator[str]:
    """Whichever way the app formats a result, its values stay."""
    if result is None or isinstance(result, bool):
        yield from (str(result), json.dumps(result))
    elif isinstance(result, str | int | float):
        yield str(result)
    elif isinstance(result, dict | list | tuple) and not result:
        yield from ("{}", "[]")
    elif depth:
        for item in _members(result):
            yield from _values(item, depth - 1)


def _members(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple):
        return value
    if dataclasses.is_dataclass(value):
        return (getattr(value, field.name, None) for field in dataclasses.fields(value))
    return (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
