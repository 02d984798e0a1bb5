"""Running tasks under `ext` against the stand-in server."""

import zlib

import datasets

from support.harness import evaluate

JA = "lang_confusion_ja"
JAPANESE = "空が青く見えるのは、太陽の光が大気の中で散らばるからです。"


def hosted(server, tasks=(JA,), limit=None, options=None, use_cache=None, **arguments):
    arguments = server.chat_args | {"base": "local-chat-completions"} | arguments
    return evaluate(
        "ext", arguments, tasks, options, apply_chat_template=True, limit=limit, use_cache=use_cache
    )


def one_in(count, body):
    """Pick the same prompts every time."""
    return zlib.crc32(body["messages"][-1]["content"].encode()) % count == 0


def stock_task():
    rows = datasets.Dataset.from_list(
        [{"q": f"What is {n} times 1?", "a": str(n)} for n in range(4)]
    )
    return {
        "task": "sums",
        "custom_dataset": lambda **_: {"test": rows},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "q",
        "doc_to_target": "a",
        "generation_kwargs": {"until": ["\n"]},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
