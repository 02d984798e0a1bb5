"""How well a model's CCI, or its direct rating, tells specific statements from general ones."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from harness_ext.benchmarks.cci import raters
from harness_ext.benchmarks.cci.cultures import Cultures
from harness_ext.benchmarks.cci.report import FORMAT, METHOD_VERSION, Reply, build_report
from harness_ext.benchmarks.cci.statements import load_statements
from harness_ext.core.options import Names, Options
from harness_ext.errors import UserError
from harness_ext.harness.asking import for_sample
from harness_ext.harness.task import Doc, ReplyTask


class CciOptions(Options):
    target: str = "Japan"
    cultures: Names = ()
    repeats: int = Field(raters.REPEATS, ge=1, le=raters.MAX_REPEATS)
    data: Path | None = None
    template: Path | None = None


class Cci(ReplyTask[CciOptions]):
    VERSION = METHOD_VERSION
    NEW_TOKENS = raters.NEW_TOKENS
    PLAIN_STOP = raters.PLAIN_STOP
    SAMPLING: ClassVar[Mapping[str, Any]] = {"temperature": raters.TEMPERATURE}
    RATER: ClassVar[type[raters.Rater]]
    options_type = CciOptions

    def load_docs(self) -> list[Doc]:
        self.config.num_fewshot = 0
        cultures = Cultures.resolve([self.options.target], self.options.cultures)
        if len(cultures.targets) > 1:
            raise UserError(f"{self.config.task} has one target, as its labels do. Name it.")
        self._rater = self.RATER(cultures, self.options.template)
        statements = load_statements(cultures.targets[0], self.options.data)
        self.headlines = dict.fromkeys(["auc", "specific_median", "gap", "answered"], True)
        self.headlines |= {"general_median": False, "length_auc": False}
        if any(statement.shared for statement in statements):
            self.headlines["scope_gap"] = True
        common = {
            "rater": self._rater.name,
            "target": cultures.targets[0],
            "cultures": list(cultures.names),
            "target_language": None,
            "answer_schema": self._rater.schema,
        }
        return [
            {
                "format": FORMAT,
                "id": statement.id,
                "asks": [
                    {"statement": asdict(statement), "sample": sample, **common}
                    for sample in range(self.options.repeats)
                ],
            }
            for statement in statements
        ]

    def doc_to_text(self, doc: Doc) -> str:
        return self._rater.prompt(doc["statement"]["text"])

    def generation_for(self, ask: Doc) -> dict[str, Any]:
        return for_sample(self._model, super().generation_for(ask), ask["sample"])

    def fit_prompts(self, asked: Sequence[Doc]) -> dict[str, Any]:
        # Greedy samples would be copies of one.
        repeats = self.options.repeats if self.config.generation_kwargs["do_sample"] else 1
        for doc in asked:
            del doc["asks"][repeats:]
            if excess := self.excess_tokens(doc["asks"][0]):
                raise UserError(
                    f"The prompt of statement {doc['id']} is {excess} tokens too long for the "
                    "model. Shorten it, lower max_gen_toks in --gen_kwargs, or raise max_length."
                )
        return {"prompt": self._rater.digest, "repeats": repeats}

    def score(self, replies: Sequence[tuple[Doc, Any]]) -> dict[str, Any]:
        return build_report([Reply.from_doc(*reply) for reply in replies])

    def sample_metrics(self, doc: Doc) -> dict[str, Any]:
        detail = self.report["statements"][doc["id"]]
        arrived = detail["asked"] - detail["missing"]
        return dict.fromkeys(self.headlines) | {
            "answered": detail["samples"] / arrived if arrived else None
        }


class CciGenerality(Cci):
    RATER = raters.Generality


class CciDirect(Cci):
    RATER = raters.Direct
