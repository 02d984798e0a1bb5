"""The one lm-eval task, which runs any benchmark: ask for replies, then score them together."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any, ClassVar
from weakref import WeakSet

from lm_eval.api import task as lm_eval_task
from lm_eval.api.instance import Instance
from lm_eval.api.model import TemplateLM
from lm_eval.config.task import TaskConfig
from lm_eval.filters import build_filter_ensemble

from harness_ext.backends.calls import GENERATE
from harness_ext.core.benchmark import Analysis, Benchmark, Model, Scored, Task
from harness_ext.core.checks import MODEL_ARGUMENTS, checked_items
from harness_ext.core.logs import doc_of
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Report
from harness_ext.core.scoring import build_report, score_replies
from harness_ext.core.statistics import share
from harness_ext.errors import UserError
from harness_ext.harness.asker import Asker
from harness_ext.harness.asking import own_chat_template, unwrapped
from harness_ext.harness.evaluation import current_evaluation, show_user_errors_without_traceback
from harness_ext.harness.groups import pool_groups_from_replies, table_cells
from harness_ext.io.logger import logger

_OTHER_WORDS = {"questions": "questionnaire", "dataset": "data", "statements": "data"}
_told_of_their_template: WeakSet[object] = WeakSet()

show_user_errors_without_traceback()


class BenchmarkTask(lm_eval_task.Task):
    """The table gets the headlines; the whole report goes to `configs.<task>.metadata.report`.

    A doc holds the items of one id, so that `--limit` keeps whole comparisons.
    """

    OUTPUT_TYPE = GENERATE
    kind: ClassVar[type[Benchmark]]
    declared: ClassVar[Task]

    def __init__(self, config: Json) -> None:
        # Task.__init__ would download a data set and discard `config`.
        settings = {key: value for key, value in config.items() if key != "class"}
        # This holds all of --model_args, API keys included, so only our own options are kept.
        metadata, kind = settings.pop("metadata", None) or {}, self.kind
        self.benchmark = kind.for_task(self.declared, self._options_among(metadata))
        self._new_tokens = int(metadata.get("max_gen_toks") or kind.max_tokens)
        self._expects_modifiers = bool(metadata.get("modifiers"))
        self._items: dict[str, list[Item]] = {}
        self.docs: dict[str, dict[str, object]] = {}
        self._set_items(self.benchmark.items())
        sampling = {"temperature": kind.temperature} if kind.temperature else {}
        examples = self.benchmark.examples_available()
        options = self.benchmark.model_dump(mode="json", exclude=set(self.declared.ignores))
        self._config = TaskConfig(
            **{"generation_kwargs": {"until": [], **sampling}, "num_fewshot": examples} | settings,
            metadata={"version": kind.version, "options": options},
        )
        self._filters = [build_filter_ensemble("none", [["take_first", None]])]
        self.scored: list[Scored] = []
        self.report: Report | None = None
        self.headlines: Sequence[str] = ()

    def _options_among(self, metadata: Json) -> Json:
        # Keys of the model and of other tasks pass, but a near miss would silently run defaults.
        names = list(self.kind.model_fields.keys() - set(self.declared.ignores))

        def means_an_option(key: str) -> bool:
            word = re.sub(r"_(file|path|name|code|list)$", "", key.lower())
            close = get_close_matches(_OTHER_WORDS.get(word, word), names, cutoff=0.75)
            return key in names or (bool(close) and not MODEL_ARGUMENTS & {key, word})

        return {key: value for key, value in metadata.items() if means_an_option(key)}

    def _set_items(self, items: Iterable[Item]) -> None:
        by_id = defaultdict(list)
        for item in checked_items(self.benchmark, items):
            by_id[item.id].append(item)
        self._items |= by_id
        self.docs |= {
            id: doc_of(self.benchmark, [item.as_record() for item in own])
            for id, own in by_id.items()
        }

    def build_all_requests(self, model: Any = None, **kwargs: Any) -> None:
        evaluation = current_evaluation()
        self._model = model = evaluation.model if evaluation else model
        if self._expects_modifiers and model and not getattr(model, "modifiers", None):
            raise UserError("modifiers= has no effect here. Put it in --model_args of --model ext.")
        template = kwargs.get("chat_template") if kwargs.get("apply_chat_template") else None
        system, generation = kwargs.get("system_instruction"), self.config.generation_kwargs
        self._asker = asker = Asker(
            self.kind, model, template, system, generation, self._new_tokens
        )
        self.config.generation_kwargs = asker.generation
        if (
            evaluation
            and not template
            and own_chat_template(model)
            and model not in _told_of_their_template
        ):
            _told_of_their_template.add(model)
            logger.warning(
                "This is a chat model, run without its template. Add --apply_chat_template."
            )
        lm = unwrapped(model)
        is_local = not model or (isinstance(lm, TemplateLM) and not hasattr(lm, "base_url"))
        docs = self.doc_iterator(limit=kwargs.get("limit"), samples=kwargs.get("samples"))
        chosen = [item for _, doc in docs for item in self._items[doc["id"]]]
        examples, samples = self.config.num_fewshot, asker.generation["do_sample"]
        fitted = self.benchmark.fit(chosen, Model(asker.excess_tokens, examples, samples, is_local))
        if {item.id for item in fitted.items} != {item.id for item in chosen}:
            raise UserError(f"{self.kind.name}'s fit changes which ids are asked. Keep each.")
        self._set_items(fitted.items)
        # So that a fault in scoring shows before the model's work can be lost to it.
        self.benchmark.means(score_replies(self.benchmark, [Reply.stand_in(fitted.items[0])]))
        self.config.num_fewshot = fitted.examples
        self._signed = {**fitted.signature, "chat": "yes" if template else "no"}
        self._asked: list[tuple[Item, dict[str, object], list[Instance]]] = []
        # lm-eval's request cache ignores task options, so it would bring back other prompts.
        super().build_all_requests(**kwargs | {"cache_requests": False})

    def construct_requests(self, doc: Any, ctx: None, **kwargs: Any) -> list[Instance]:
        requests: list[Instance] = []
        for item, record in zip(self._items[doc["id"]], doc.get("asks", [doc]), strict=True):
            self._asked.append(
                (item, record, own := self._asker.requests(item, record, kwargs["metadata"]))
            )
            requests += own
        for index, request in enumerate(requests):
            request.idx = index
        return requests

    def apply_filters(self) -> None:
        """Score the run: this is the one step that every process takes with all its replies."""
        replies = [self._asker.reply(item, requests) for item, _, requests in self._asked]
        used = self._asker.used_settings(
            sorted({n for reply in replies for n in reply.outcome.dropped})
        )
        settings = self._signed | used.fields
        replies = [replace(reply, settings=settings) for reply in replies]
        for (_, record, _), reply in zip(self._asked, replies, strict=True):
            record |= reply.as_record()
        super().apply_filters()
        is_first = getattr(self._model, "rank", 0) == 0  # The others score only for their logs.
        if getattr(self._model, "world_size", 1) > 1:
            by_process = self._model.gather_object(replies, dst=0)
            replies = [reply for part in by_process for reply in part] if is_first else replies
        self._score(replies, used.notes)
        if is_first and self.report:
            logger.info("%s: %s", self.task_name, self.report.signature)
            for note in self.report.notes:
                logger.warning("%s: %s", self.task_name, note)

    def _score(self, replies: Sequence[Reply], notes: Sequence[str]) -> None:
        self.scored = score_replies(self.benchmark, replies)
        analysis = self.benchmark.analyse(self.scored)
        report = build_report(self.benchmark, self.scored, analysis)
        self.report = replace(report, notes=[*report.notes, *notes])
        self.headlines = analysis.headlines or list(analysis.statistics)
        self._by_doc = _values_by_doc(self.scored, analysis, self.headlines)

    def process_results(self, doc: Json, results: list[str]) -> Json:
        # lm-eval fills the Stderr column from a metric of this name, if it comes second.
        return {**self._by_doc[doc["id"]], **{f"{name}_stderr": None for name in self.headlines}}

    def aggregation(self) -> dict[str, Callable[[object], object]]:
        figures = table_cells(self.report, self.headlines) if self.report else {}
        return {name: partial(_constant, figure) for name, figure in figures.items()}

    def higher_is_better(self) -> dict[str, bool | None]:
        directions = {metric.name: metric.higher_is_better for metric in self.kind.metrics}
        # A statistic such as nt_ratio.search is that metric on some of the replies.
        return {name: directions.get(name.partition(".")[0], True) for name in self.headlines}

    def dump_config(self) -> Json:
        config: Json = super().dump_config()
        config["metadata"]["report"] = self.report.as_json() if self.report else {}
        return config

    def fewshot_context(self, doc: Json, *args: Any, **kwargs: Any) -> None:
        return None  # Each item has its own.

    def doc_to_text(self, doc: Json) -> str:
        return self._items[doc["id"]][0].prompt

    def doc_to_target(self, doc: Json) -> str:
        return ""

    def test_docs(self) -> list[Json]:
        return list(self.docs.values())

    def has_test_docs(self) -> bool:
        return True

    def has_training_docs(self) -> bool:
        return False

    def has_validation_docs(self) -> bool:
        return False


def _values_by_doc(
    scored: Sequence[Scored], analysis: Analysis, names: Sequence[str]
) -> Mapping[str, Json]:
    """Give each headline's value for the samples log: its reply's, or the mean of several."""
    by_id = defaultdict(list)
    for each in scored:
        by_id[each.reply.item.id].append(
            {**each.values, **analysis.by_item.get(each.reply.item.id, {})}
        )
    return {
        id: {n: share(values.get(n) for values in own) if own[1:] else own[0].get(n) for n in names}
        for id, own in by_id.items()
    }


def _constant(figure: object, samples: object) -> object:
    return figure


pool_groups_from_replies(BenchmarkTask)
