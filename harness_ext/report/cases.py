"""The items and replies behind an entry's score, from its samples logs or its saved replies."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import exp, isfinite, log
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from harness_ext.core.page import Case
from harness_ext.core.record import results_of
from harness_ext.core.reply import Json
from harness_ext.report.results import Entry
from harness_ext.report.stock_page import StockPage


def read_cases(entry: Entry) -> list[Case]:
    """Give the items in the order of the run. There are none if its replies were not kept."""
    if entry.scored:
        return _of_scored(entry)
    if not all(path.exists() for path in entry.logs.values()):
        return []
    if not isinstance(entry.page, StockPage):
        found = [_of_a_doc(sample) for path in entry.logs.values() for sample in _samples(path)]
        tally, count = entry.report.tally, sum(len(case.records) for case in found)
        if entry.logs and tally and count != tally.replies:
            raise ValueError("The log is incomplete.")
        return found
    cases: dict[tuple[str, int], Case] = {}
    for task, path in entry.logs.items():
        for sample in _samples(path):  # A doc has a line for each filter.
            case = _of_a_stock_doc(sample, {"task": task} if len(entry.logs) > 1 else {})
            first = cases.get(key := (task, sample["doc_id"]), case)
            cases[key] = replace(first, values={**first.values, **case.values})
    # One that is incomplete was named when the run was read.
    return list(cases.values()) if str(len(cases)) == entry.report.signature.get("samples") else []


def _samples(path: Path) -> Iterator[Json]:
    with path.open("rb") as lines:
        yield from map(from_json, filter(bytes.strip, lines))  # It is quicker than `json`.


def _of_scored(entry: Entry) -> list[Case]:
    by_item, metrics = defaultdict(list), [metric.name for metric in entry.report.metrics]
    for number, each in enumerate(entry.scored, start=1):
        item = each.reply.item
        name = item.id or f"row {number}"
        by_item[name, item.language, *item.groups.items(), entry.page.item_key(item)].append(each)
    cases = []
    for key, own in by_item.items():
        known = {m: [s.values[m] for s in own if _is_number(s.values.get(m))] for m in metrics}
        values = {metric: sum(found) / len(found) for metric, found in known.items() if found}
        records = [{**each.reply.as_record(), "values": each.values} for each in own]
        results = [results_of(each.reply) for each in own]
        cases.append(_case(str(key[0]), records, results, values))
    return cases


def _of_a_doc(sample: Json) -> Case:
    doc, results = sample["doc"], (repeats[0] for repeats in sample["resps"])
    records = doc.get("asks", [doc])
    own = [[next(results) for _ in record.get("continuations", "1")] for record in records]
    values = {n: float(sample[n]) for n in sample["metrics"] if _is_number(sample[n])}
    prompts = [request["arg_0"] for request in sample["arguments"].values()]
    is_one_prompt = all(prompt == prompts[0] for prompt in prompts)
    case = _case(doc["id"], records, own, values)
    return replace(case, prompt=_prompt(prompts[0])) if is_one_prompt else case


def _case(
    id: str, records: Sequence[Json], results: Sequence[Sequence[Any]], values: Mapping[str, float]
) -> Case:
    first = records[0]
    language = {"language": first["target_language"]} if first.get("target_language") else {}
    replies, lost = [], []
    for number, (record, own) in enumerate(zip(records, results, strict=True), start=1):
        if why := (record.get("outcome") or {}).get("missing"):
            lost.append(why.replace("_", " "))
        options = record.get("continuations")
        text = _likelihoods(options, own) if options else own[0]
        replies.append((f"Sample {number}" if records[1:] else "", text))
    return Case(
        str(id),
        replies,
        values,
        {**language, **first.get("groups", {})},
        expected=first.get("reference") or "",
        verdict=f"Missing reply, not scored: {lost[0]}" if len(lost) == len(records) else "",
        records=records,
    )


def _of_a_stock_doc(sample: Json, groups: Mapping[str, str]) -> Case:
    requests, results = list(sample["arguments"].values()), sample["resps"]
    prompt, expected = _prompt(requests[0]["arg_0"]), str(sample["target"])
    if isinstance(options := requests[0].get("arg_1"), str):
        # Some tasks vary the context and keep the continuation.
        varied = "arg_0" if requests[1:] and requests[1]["arg_1"] == options else "arg_1"
        choices = [str(request[varied]) for request in requests]
        replies = [("", _likelihoods(choices, [repeats[0] for repeats in results]))]
        if requests[1:] and expected.isdigit() and int(expected) < len(choices):
            is_a_choice = expected in map(str.strip, choices)  # Then it may be no index.
            expected = expected if is_a_choice else choices[int(expected)].strip()
    elif options is None:  # A whole text is scored.
        replies, expected = [("", f"Log-likelihood {results[0][0]}")], ""
    else:
        replies = [("", str(text)) for repeats in results for text in repeats]
    suffix = "" if sample["filter"] == "none" else f",{sample['filter']}"
    values = {name + suffix: _stock_value(name, sample[name]) for name in sample["metrics"]}
    known = {name: value for name, value in values.items() if value is not None}
    return Case(str(sample["doc_id"]), replies, known, groups, prompt=prompt, expected=expected)


def _stock_value(metric: str, logged: Any) -> float | None:
    """Give one doc's figure. A perplexity is logged as a log-likelihood, maybe with a length."""
    if metric.endswith("perplexity") or metric == "bits_per_byte":
        likelihood, length = logged if isinstance(logged, list) else (logged, 1)
        if not (_is_number(likelihood) and length):
            return None
        loss = -likelihood / length
        return loss / log(2) if metric == "bits_per_byte" else exp(min(loss, 700))
    return float(logged) if _is_number(logged) else None


def _likelihoods(options: Sequence[str], results: Sequence[Sequence[Any]]) -> str:
    pairs = zip((float(result[0]) for result in results), options, strict=True)
    lines = (f"{value:.2f}\t{option.strip()}" for value, option in sorted(pairs, reverse=True))
    return "\n".join(["Log-likelihoods, likeliest first:", *lines])


def _prompt(logged: str | list[str]) -> str:
    """Give a prompt as text. lm-eval logs a conversation as JSON in a list."""
    if isinstance(logged, str):
        return logged
    return "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in json.loads(logged[0]))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and isfinite(value)
