"""Generated tables in the docs, each between `<!-- name -->` and `<!-- /name -->`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def write_section(page: str, name: str, content: str) -> None:
    path, marks = ROOT / page, (f"<!-- {name} -->", f"<!-- /{name} -->")
    text, found = re.subn(
        f"(?s){'.*'.join(marks)}", lambda _: f"\n{content}\n".join(marks), path.read_text("utf-8")
    )
    if not found:
        raise SystemExit(f"{page} has no section {name!r}")
    path.write_text(text, "utf-8")
    print(content, end="\n\n")
