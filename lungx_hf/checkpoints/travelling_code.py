"""Copying the code that a checkpoint needs where the package is not installed.

`transformers` loads it from one flat folder. So the files that travel have names that are unique
across the package, import each other as `from .x import y` or `from ..folder.x import y`, and
import optional libraries inside `try`.
"""

import inspect
import re
from pathlib import Path

_IMPORT = re.compile(r"(?m)^( *from )(\.+)((?:\w+\.)?)(\w+)(?= import)")


def copy_code(used: type, folder: Path) -> None:
    """Write the file of `used`, and every file that it reaches, side by side into `folder`."""
    pending, copied = [Path(inspect.getfile(used))], set()
    while pending:
        if (path := pending.pop()).name in copied:
            continue
        source = path.read_text("utf-8")
        for _, dots, inner, module in _IMPORT.findall(source):
            pending.append(path.parents[len(dots) - 1] / inner.rstrip(".") / f"{module}.py")
        (folder / path.name).write_text(_IMPORT.sub(r"\1.\4", source), "utf-8")
        copied.add(path.name)


def reference(used: type) -> str:
    """How `auto_map` names a class in that copy."""
    return f"{used.__module__.rpartition('.')[2]}.{used.__name__}"


class CopiesItsOwnCode:
    """`transformers` copies the code of a registered class, but only from one folder."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        pass
