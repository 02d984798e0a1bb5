"""`harness-ext score confusion` on a table and on a chat log, and ROUGE-L beside rouge-score's."""

import json
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from measure import show, timed
from rouge_score.rouge_scorer import RougeScorer

from harness_ext.benchmarks.confusion.sources import BUNDLED, Prompt, questions
from harness_ext.text.words import rouge_l, words

REPLIES = 10_000
LOGGED_REPLIES = 100_000
ENDINGS = (
    " ({})",
    " (#{}) 🙂",
    " **{}**",
    "\n\nhttps://example.org/help/articles/{}",
    "\n\n```python\nfor order in orders:\n    print(order.total_price * {})\n```",
)


def chat(number: int, bundled: dict[str, list[Prompt]], rng: random.Random) -> dict[str, object]:
    """Make up a logged conversation. No two replies are alike, and one in ten is in English."""
    own = bundled[rng.choice(list(bundled))]

    def reply(items: list[Prompt]) -> str:
        sentences = [str(item.reference) for item in rng.sample(items, rng.randint(1, 7))]
        text = rng.choice([" ", "\n\n", "\n- "]).join(sentences)
        return text + rng.choice(ENDINGS).format(number)

    messages = [{"role": "system", "content": "You are the help desk of an online shop."}]
    if rng.random() < 0.3:
        messages.append({"role": "user", "content": rng.choice(own).text})
        messages.append({"role": "assistant", "content": reply(own)})
    asked = " ".join(item.text for item in rng.sample(own, rng.randint(1, 2)))
    answer = reply(bundled["en"] if rng.random() < 0.1 else own)
    messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
    return {"id": number, "messages": messages}


def score(rows: Iterable[object]) -> dict[str, float]:
    """Run the command, and give its time and the peak memory of the runs so far."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "replies.jsonl"
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        command = [Path(sys.executable).with_name("harness-ext"), "score", "confusion", path]
        command += ["--flagged", path.with_name("flagged.csv")]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return {
            "file, MB": path.stat().st_size / 1e6,
            "seconds": seconds,
            "CPU seconds": used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime,
            "peak, GB": used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        }


def main() -> None:
    rng = random.Random(0)
    bundled = {language: questions(language, None, monolingual=True) for language in BUNDLED}
    texts = {code: [str(item.reference) for item in own] for code, own in bundled.items()}
    rows = [
        {
            "language": language,
            "completion": "\n".join(rng.sample(texts[language], 3)),
            "reference": " ".join(rng.sample(texts[language], 2)),
        }
        for language in rng.choices(list(texts), k=REPLIES)
    ]
    chats = (chat(number, bundled, rng) for number in range(LOGGED_REPLIES))
    show(
        "Rescoring, with start-up and --flagged",
        [
            {"replies": f"{REPLIES:,} labelled, with references", **score(rows)},
            {"replies": f"{LOGGED_REPLIES:,} unlabelled chats", **score(chats)},
        ],
    )

    pairs = [(row["reference"], row["completion"]) for row in rows]
    scorer = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=words))
    peer, expected = timed(lambda: [scorer.score(*pair)["rougeL"].fmeasure for pair in pairs])
    ours, scores = timed(lambda: [rouge_l(*map(words, pair)) for pair in pairs])
    np.testing.assert_allclose(scores, expected)
    show("ROUGE-L, with tokenising", [{"rouge-score, s": peer, "ours": ours, "ratio": peer / ours}])


if __name__ == "__main__":
    main()
