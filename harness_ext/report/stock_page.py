"""What can be said of any lm-eval task, from its results file alone."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

from harness_ext.core.page import Page, Term
from harness_ext.core.report import Report
from harness_ext.report.runs import Run

_METRICS = {
    "acc": Term("Accuracy", "the share of items that the model gets right"),
    "acc_norm": Term(
        "Accuracy, by length", "accuracy, with each option's log-likelihood divided by its length"
    ),
    "exact_match": Term("Exact match", "the share of replies that equal the expected answer"),
    "f1": Term("F1", "the harmonic mean of precision and recall"),
    "mcc": Term("Matthews correlation", "the correlation between answers and labels, -1 to 1"),
    "bleu": Term("BLEU", "how many sequences of words the replies share with the references"),
    "chrf": Term("chrF", "how many sequences of characters they share with the references"),
    "ter": Term("TER", "the edits that turn a reply into its reference, per 100 words"),
    "perplexity": Term("Perplexity", "how surprised the model is by the expected text"),
    "word_perplexity": Term("Word perplexity", "how surprised the model is by the text, per word"),
    "byte_perplexity": Term("Byte perplexity", "how surprised the model is by the text, per byte"),
    "bits_per_byte": Term("Bits per byte", "how many bits the model needs for a byte of the text"),
    "brier_score": Term("Brier score", "the squared error of the options' probabilities"),
}
_ASKS = {
    "multiple_choice": "The model's answer is the option that it finds likeliest.",
    "loglikelihood": "The model is scored on how likely it finds the expected text.",
    "loglikelihood_rolling": "The model is scored on how well it predicts whole texts.",
    "generate_until": "The model writes a reply to each prompt.",
}


def describe_metric(key: str) -> str:
    """Describe a figure that a results file names as `metric,filter`."""
    metric, _, filter = key.partition(",")
    known = _METRICS[metric].description if metric in _METRICS else "as the task defines it"
    return known if filter == "none" else f"{known}, after the task's filter {filter}"


@dataclass(frozen=True)
class StockPage(Page):
    alias: str
    description: str
    terms: ClassVar = {name: Term(term.title) for name, term in _METRICS.items()}

    @classmethod
    def of(cls, run: Run, name: str) -> Self:
        tasks = run.stock_tasks[name]
        configs = [run.results["configs"][task] for task in tasks]
        count = sum(run.results["n-samples"][task]["effective"] for task in tasks)
        # Only a name on the Hub is shown, and never a path on the publisher's machine.
        paths = {str(config.get("dataset_path")) for config in configs}
        is_on_hub = len(paths) == 1 and re.fullmatch(r"\w[\w-]*/\w[\w.-]*", min(paths))
        what = f"group of {len(tasks)} tasks" if tasks[1:] else "task"
        sentences = [
            "" if tasks[1:] else str(run.metadata(tasks[0]).get("description") or ""),
            f"An lm-evaluation-harness {what} with {count:,} items"
            + (f" from {min(paths)}." if is_on_hub else "."),
            *dict.fromkeys(_ASKS.get(config.get("output_type"), "") for config in configs),
        ]
        alias = str(run.results["results"][name].get("alias") or name).lstrip(" -")
        return cls(alias, " ".join(filter(None, sentences)))

    def title(self, task: str, report: Report) -> str:
        return super().title(task, report) if self.alias == task else self.alias

    def about(self, task: str, report: Report) -> str:
        return self.description
