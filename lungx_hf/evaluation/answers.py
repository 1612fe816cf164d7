"""A report's figures in plain words: how each model does, which is better, and for whom worst."""

from typing import Any

from .paired import COMPARED, sentence, trade, verdict
from .subgroups import OTHER, UNKNOWN
from .summary import interval, value, with_interval

Result = dict[str, Any]
_FEWEST_IN_A_GROUP = 10
_TOO_WIDE = 0.2


def answers(results: list[Result], differences: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each collection and finding."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for result in results:
        about = {key: result[key] for key in ("collection", "finding", "title")}
        own = found.setdefault((result["collection"], result["finding"]), about | {"sentences": []})
        own["sentences"].append(
            " ".join(filter(None, [_does(result), _sure(result), _worst(result)]))
        )
    for pair in differences:
        found[pair["collection"], pair["finding"]]["sentences"].append(_better(pair))
    return list(found.values())


def _does(result: Result) -> str:
    (cleared, alarms), (missed, flagged) = result["confusion"]
    metrics, parts = result["metrics"], []
    if flagged + missed:
        share = value(metrics["recall"], "share")
        films = f"{flagged + missed:,} films with {result['finding']}"
        parts.append(f"flags {flagged:,} of the {films} ({share})")
    if cleared + alarms:
        share, what = value(metrics["specificity"], "share"), "it" if parts else result["finding"]
        parts.append(
            f"clears {cleared:,} of the {cleared + alarms:,} films without {what} ({share})"
        )
    unscored = f" Another {result['no_score']:,} got no score." if result["no_score"] else ""
    return f"{result['model']} {', and '.join(parts)}.{unscored}"


def _sure(result: Result) -> str:
    shares = [own for name in ("recall", "specificity") if (own := result["metrics"][name])]
    ranges = " and ".join(f"{interval(own, 'share')}%" for own in shares)
    wide = max(own["high"] - own["low"] for own in shares) > _TOO_WIDE
    return f"On more films like these, expect {ranges}" + (
        ": too wide a range to rely on." if wide else "."
    )


def _worst(result: Result) -> str:
    parts = []
    for metric, verb in (("recall", "finds"), ("specificity", "clears")):
        groups = [
            (own["value"], column, group["name"], own)
            for column, division in result["subgroups"].items()
            for group in division["groups"]
            if group["name"] not in (OTHER, UNKNOWN) and (own := group["metrics"][metric])
            if (group["with_it"] if metric == "recall" else group["films"] - group["with_it"])
            >= _FEWEST_IN_A_GROUP
        ]
        if (
            groups
            and (worst := min(groups, key=lambda each: each[0]))[0]
            < result["metrics"][metric]["value"]
        ):
            _, column, name, own = worst
            chance = own["high"] >= result["metrics"][metric]["value"]
            parts.append(
                f"It {verb} fewest where {column} is {name}: {with_interval(own, 'share')}"
                f"{', which may be chance' * chance}."
            )
    return " ".join(parts) or "No group of ten or more films does worse than the whole."


def _better(pair: dict[str, Any]) -> str:
    """The winner is named first."""
    found = {name: pair[name] for name in COMPARED}
    turned = {
        name: own and {"value": -own["value"], "low": -own["high"], "high": -own["low"]}
        for name, own in found.items()
    }
    said = pair["first"], pair["second"], found
    if verdict(turned) == "better":
        said = pair["second"], pair["first"], turned
    return " ".join([sentence(*said), *trade(*said)])
