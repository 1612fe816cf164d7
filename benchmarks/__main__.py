"""Run the benchmarks. Nothing else should be running."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.sections import write_section

from . import against_peer, features, growth, hospital, limits, scale, worklist
from .measuring import Inputs

PARTS = {
    "peer": against_peer.measure,
    "features": features.measure,
    "scale": scale.measure,
    "limits": limits.measure,
    "hospital": hospital.measure,
    "worklist": worklist.measure,
    "growth": growth.measure,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=PARTS, action="append")
parser.add_argument("--data", type=Path, required=True, help="holds kermany/, rsna/, nih/, lungs/")
parser.add_argument("--write", action="store_true", help="put the tables into docs/speed.md")
chosen = parser.parse_args()
with TemporaryDirectory() as scratch:
    for name in chosen.only or PARTS:
        content = PARTS[name](Inputs(chosen.data.absolute(), Path(scratch)))
        if chosen.write:
            write_section("docs/speed.md", name, content)
        else:
            print(content, end="\n\n", flush=True)
