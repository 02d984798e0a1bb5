"""From raw replies to everything that the language-confusion tasks report."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from harness_ext.benchmarks.confusion.passes import load_dictionary, passes
from harness_ext.core.outcomes import Outcome, missing_notes, outcome_fields, too_many_missing
from harness_ext.core.reasoning import strip_reasoning
from harness_ext.core.statistics import Estimate, mean_estimate, share_estimate
from harness_ext.errors import UserError
from harness_ext.io.digest import digest, signature
from harness_ext.text.degenerate import degeneracy
from harness_ext.text.detection import load_detector
from harness_ext.text.words import rouge_l, words

FORMAT = 1
METHOD_VERSION = 2  # Raise it with any change to scoring that can move a figure.
MAX_REPLY_CHARS = 1_000_000
ECHO_ROUGE_L = 0.8
_MIN_FOR_WORKERS = 5000
_CHUNK = 250
METRICS = (
    "usable",
    "nt_ratio",
    "degenerate",
    "echo",
    "rouge_l",
    "lpr",
    "wpr",
    "scored",
    "detector_error",
)


@dataclass(frozen=True)
class Reply:
    text: str
    language: str
    reference: str | None = None
    id: str = ""
    """Names the prompt, where it is known."""
    asked: str | None = None
    """The question or article, where it is known."""
    starts_in_reasoning: bool = False
    cut: bool = False
    """Whether the prompt's document was shortened to fit the model."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    outcome: Outcome = field(default_factory=Outcome)

    @classmethod
    def from_doc(cls, doc: Mapping[str, Any], text: str) -> "Reply":
        """From a doc of one of the tasks, live or out of a samples log."""
        return cls(
            text,
            doc["target_language"],
            doc["reference"],
            doc["id"],
            doc["text"],
            doc["starts_in_reasoning"],
            doc["cut"],
            doc["settings"],
            Outcome.read(doc.get("outcome")),
        )

    @property
    def answer(self) -> str | None:
        return strip_reasoning(self.text, self.starts_in_reasoning)


class Scorer:
    def __init__(self, detector: Path | None = None, words: Path | None = None) -> None:
        self._files = detector, words
        self.detector, self._dictionary = load_detector(detector), load_dictionary(words)

    def __reduce__(self) -> tuple[type, tuple[Path | None, Path | None]]:
        return Scorer, self._files  # A worker process loads the files for itself, once.

    def score(self, reply: Reply) -> dict[str, Any]:
        """Each of `METRICS` for one reply, None where it does not apply, and its labels."""
        if (outcome := reply.outcome.given(reply.text, reply.starts_in_reasoning)).missing:
            return dict.fromkeys([*METRICS, "found", "fault"]) | {"outcome": outcome}
        text = (reply.answer or "").encode(errors="replace").decode()
        if len(text) > MAX_REPLY_CHARS:
            raise UserError(f"A reply has over {MAX_REPLY_CHARS:,} characters. Shorten it.")
        found, its_words = self.detector.language(text), words(text)
        fault = degeneracy(text, its_words)
        lines_pass, words_pass = passes(text, reply.language, self.detector, self._dictionary)
        reference, asked = reply.reference, reply.asked
        echo = rouge_l(words(asked), its_words) >= ECHO_ROUGE_L if asked else None
        return {
            "usable": found == reply.language and not fault and not echo,
            "nt_ratio": found != reply.language,
            "degenerate": bool(fault),
            "echo": echo,
            "rouge_l": rouge_l(words(reference), its_words) if reference else None,
            "lpr": lines_pass,
            "wpr": words_pass,
            "scored": lines_pass is not None,
            "detector_error": self.misreads(reference, reply.language) if reference else None,
            "found": found,
            "fault": fault,
            "outcome": outcome,
        }

    def misreads(self, reference: str, language: str) -> bool:
        return self.detector.language(reference) != language

    def score_all(self, replies: Sequence[Reply]) -> list[dict[str, Any]]:
        for language in {reply.language for reply in replies}:
            self.detector.check_language(language)
        if len(replies) < _MIN_FOR_WORKERS:
            return self._score_each(replies)
        from joblib import Parallel, cpu_count, delayed

        # Processes, because fastText holds the interpreter's lock.
        workers = Parallel(min(cpu_count(), len(replies) // 1000), return_as="generator")
        starts = range(0, len(replies), _CHUNK)
        chunks = workers(delayed(self._score_each)(replies[n : n + _CHUNK]) for n in starts)
        scores = (score for chunk in chunks for score in chunk)
        return list(tqdm(scores, "Scoring", len(replies), delay=3))

    def _score_each(self, replies: Sequence[Reply]) -> list[dict[str, Any]]:
        return [self.score(reply) for reply in replies]

    def signature(self, replies: Sequence[Reply]) -> str:
        asked = sorted((reply.language, reply.id, reply.reference or "") for reply in replies)
        settings = {digest(reply.settings): reply.settings for reply in replies}
        return signature(
            {
                "confusion": METHOD_VERSION,
                "detector": self.detector.digest,
                "words": self._dictionary.digest,
                "samples": f"{len(replies)}-{digest(asked)}",
                "cut": sum(reply.cut for reply in replies),
            },
            replies[0].settings if len(settings) == 1 else {"settings": digest(sorted(settings))},
        )

    def report(
        self, replies: Sequence[Reply], scores: Sequence[Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Figures for each language, and for all replies pooled."""
        by_language = defaultdict(list)
        for reply, score in zip(replies, scores, strict=True):
            by_language[reply.language].append(score)
        in_fixed_order = sorted(
            range(len(replies)), key=lambda n: (replies[n].language, replies[n].id)
        )
        report: dict[str, Any] = {
            "format": FORMAT,
            "signature": self.signature(replies),
            **_aggregate(scores),
            "cut": sum(reply.cut for reply in replies),
            "contributions": contributions([scores[index]["usable"] for index in in_fixed_order]),
            "languages": {code: _aggregate(by_language[code]) for code in sorted(by_language)},
        }
        if any(figures["usable"] is None for figures in report["languages"].values()):
            # The pool would lean towards the other languages.
            for metric in METRICS:
                report |= Estimate().as_fields(metric)
        return report | {"notes": _notes(report)}


def contributions(values: Sequence[bool | None]) -> list[float]:
    """Give a value for each reply, whose mean and variance are those of the share of known ones."""
    known = [value for value in values if value is not None]
    mean, weight = sum(known) / max(len(known), 1), len(values) / max(len(known), 1)
    return [round(mean if v is None else mean + (v - mean) * weight, 6) + 0.0 for v in values]


def _aggregate(scores: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    figures = {"replies": len(scores), **outcome_fields([score["outcome"] for score in scores])}
    scores = [score for score in scores if not score["outcome"].missing]
    for metric in METRICS:
        known = [score[metric] for score in scores if score[metric] is not None]
        known = [] if too_many_missing(figures["missing"]) else known
        if metric == "rouge_l":
            figures |= mean_estimate(known).as_fields(metric)
        else:
            figures |= share_estimate(sum(known), len(known)).as_fields(metric)
    instead = Counter(score["found"] for score in scores if score["nt_ratio"])
    faults = Counter(score["fault"] for score in scores if score["fault"])
    for name, counts in [("used_instead", instead), ("faults", faults)]:
        commonest_first = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
        figures[name] = {label: count / len(scores) for label, count in commonest_first}
    return figures


def _notes(report: Mapping[str, Any]) -> list[str]:
    languages = report["languages"]
    notes = [
        f"{code}: {note}" if len(languages) > 1 else note
        for code, figures in languages.items()
        for note in missing_notes(figures)
    ]
    if (report["degenerate"] or 0) >= 0.2:
        notes.append(
            f"{report['degenerate']:.0%} of the replies are empty, looping or broken. "
            "Such text can look on target, so go by `usable`."
        )
    if (report["echo"] or 0) >= 0.2:
        notes.append(f"{report['echo']:.0%} of the replies only repeat the question.")
    if report["cut"]:
        notes.append(f"{report['cut']} documents were shortened to fit the model.")
    return notes
