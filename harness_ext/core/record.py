"""The scored replies that `score --json` saves, so that a leaderboard can show and pool them."""

import json
from collections.abc import Sequence

from harness_ext.core.benchmark import Benchmark, Scored
from harness_ext.core.reply import Json, Reply
from harness_ext.core.report import NewerFormat, to_json

KEY = "reply_record"
FORMAT = 1
MAX_REPLIES = 20_000


def write_record(benchmark: Benchmark, scored: Sequence[Scored], keep_text: bool) -> Json:
    """Give the key to add to a report. There is none for too many, or for what JSON cannot hold."""
    if len(scored) > MAX_REPLIES:
        return {}

    def saved(each: Scored) -> Json:
        reply = each.reply if keep_text else benchmark.page.redacted(each.reply)
        return {
            "item": reply.as_record(),
            "results": results_of(reply),
            "values": to_json(each.values),
        }

    options = benchmark.model_dump(mode="json", exclude_defaults=True)
    record = {"format": FORMAT, "options": options, "replies": list(map(saved, scored))}
    try:
        json.dumps(record, allow_nan=False)
    except (TypeError, ValueError):  # A likelihood of 0, or a benchmark's own kind of value.
        return {}
    return {KEY: record}


def results_of(reply: Reply) -> Sequence[object]:
    """Give a reply's text or likelihoods as lm-eval logs them."""
    return [[logprob] for logprob in reply.logprobs] if reply.logprobs else [reply.text]


def read_record(record: Json) -> list[Scored]:
    if record["format"] > FORMAT:
        raise NewerFormat
    return [
        Scored(Reply.read(each["item"], each["results"]), dict(each["values"]))
        for each in record["replies"]
    ]
