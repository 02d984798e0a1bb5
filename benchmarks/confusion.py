"""`harness-ext score confusion` on 10,000 replies, and ROUGE-L beside rouge-score's."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from measure import show, timed
from rouge_score.rouge_scorer import RougeScorer

from harness_ext.benchmarks.confusion.sources import questions
from harness_ext.text.words import rouge_l, words

REPLIES = 10_000


def main() -> None:
    rng = random.Random(0)
    texts = {
        language: [str(item.reference) for item in questions(language, None)]
        for language in ("ja", "zh", "es", "fr", "hi", "de", "ko", "ru")
    }
    rows = [
        {
            "language": language,
            "completion": "\n".join(rng.sample(texts[language], 3)),
            "reference": " ".join(rng.sample(texts[language], 2)),
        }
        for language in rng.choices(list(texts), k=REPLIES)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "replies.jsonl"
        path.write_text("\n".join(map(json.dumps, rows)))
        command = [Path(sys.executable).with_name("harness-ext"), "score", "confusion", path]
        seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    show("Rescoring, with start-up", [{"replies": REPLIES, "seconds": seconds}])

    pairs = [(row["reference"], row["completion"]) for row in rows]
    scorer = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=words))
    peer, expected = timed(lambda: [scorer.score(*pair)["rougeL"].fmeasure for pair in pairs])
    ours, scores = timed(lambda: [rouge_l(*map(words, pair)) for pair in pairs])
    np.testing.assert_allclose(scores, expected)
    show("ROUGE-L, with tokenising", [{"rouge-score, s": peer, "ours": ours, "ratio": peer / ours}])


if __name__ == "__main__":
    main()
