"""Running a suite's cells, one loaded model at a time."""

import gc
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lm_eval import evaluator, simple_evaluate
from lm_eval.loggers import EvaluationTracker
from lm_eval.loggers.utils import add_env_info, get_commit_from_path

from harness_ext.backends.patching import patched
from harness_ext.core.outcomes import Tally, Usage
from harness_ext.core.reply import Json
from harness_ext.errors import UserError
from harness_ext.harness.asking import own_chat_template
from harness_ext.harness.loading import load_ext
from harness_ext.harness.model import ExtLM
from harness_ext.io.files import check_output, replacing
from harness_ext.io.logger import logger
from harness_ext.io.model_args import without_secrets
from harness_ext.io.redaction import redact_message
from harness_ext.report import manifest
from harness_ext.report.stock import SOURCES
from harness_ext.workflows.suite.file import Suite
from harness_ext.workflows.suite.plan import Cell, Model, plan, task_manager


@dataclass(frozen=True)
class CellResult:
    row: str
    task: str
    requests: int
    """Those still to do, in a dry run; otherwise all."""
    usage: Usage
    missing: float | None
    status: str
    """Done, finished (earlier), incomplete, skipped, failed or to do."""
    reason: str | None
    folder: str


def run_suite(suite: Suite, name: str, output: Path, dry_run: bool = False) -> list[CellResult]:
    """Run the cells that have no results yet. `name` tells suites apart that share a folder."""
    return run_cells(plan(suite, output), name, output, suite.chat_template, dry_run)


def run_cells(
    cells: Sequence[Cell],
    name: str,
    output: Path,
    chat: bool,
    dry_run: bool = False,
    also: Callable[[ExtLM], None] | None = None,
) -> list[CellResult]:
    """Run planned cells. `also` gets each model after its cells, even if none is left to run."""
    outcomes = {cell: _before_running(cell) for cell in cells}
    pending = [cell for cell in cells if outcomes[cell][0] == "to do" and not dry_run]
    cache_path = output / ".replies" / "cache"
    if pending:
        check_output(cache_path)
    if not dry_run:
        manifest.record(output, name, [cell.folder for cell in cells])
    for model in dict.fromkeys(cell.model for cell in (cells if also else pending)):
        its_cells = [cell for cell in pending if cell.model is model]
        known = [cell for cell in cells if cell.model is model] if also else its_cells
        for cell, problem in _run_model(model, its_cells, known, chat, cache_path, also):
            outcomes[cell] = ("failed", problem) if problem else _after_running(cell)
            progress = (
                f"[{pending.index(cell) + 1}/{len(pending)}] {cell.row}, {cell.job.entry.task}"
            )
            print(f"{progress}: {problem or outcomes[cell][0]}", file=sys.stderr)
        _free_memory()
    return [_result(cell, status, reason) for cell, (status, reason) in outcomes.items()]


def _before_running(cell: Cell) -> tuple[str, str | None]:
    return "skipped" if cell.skipped else "to do" if cell.to_do() else "finished", cell.skipped


def _after_running(cell: Cell) -> tuple[str, str | None]:
    notes = tally.notes() if (tally := cell.tally()) else []
    return "incomplete" if cell.to_do() else "done", next(iter(notes), None)


def _result(cell: Cell, status: str, reason: str | None) -> CellResult:
    tally, is_pending = cell.tally() or Tally.of([]), status == "to do"
    requests = cell.to_do() if is_pending else len(cell.job.requests)
    usage = cell.estimated_usage() if is_pending else tally.usage
    missing = tally.missing if tally.replies else None
    return CellResult(
        cell.row, cell.job.entry.task, requests, usage, missing, status, reason, str(cell.folder)
    )


def _run_model(
    model: Model,
    cells: Sequence[Cell],
    known: Sequence[Cell],
    chat: bool,
    cache_path: Path,
    also: Callable[[ExtLM], None] | None,
) -> Iterator[tuple[Cell, str | None]]:
    # vLLM has to know every modifier before it starts.
    modifiers = list({id(m): m for cell in known for m in cell.acting}.values())
    try:
        loaded = load_ext(model.arguments | {"modifiers": modifiers}, model.base)
    except Exception as error:
        if also:
            raise UserError(_describe(error)) from None
        yield from ((cell, _describe(error)) for cell in cells)
        return
    # Nothing else holds this model, so its weights and tokenizer need hashing only once.
    vars(loaded.backend)["fingerprint"] = cache(loaded.backend.fingerprint)
    try:
        if loaded.world_size > 1:
            raise UserError(
                "A suite runs in one process. Use base: vllm or parallelize for more GPUs."
            )
        if chat and not own_chat_template(loaded):
            logger.warning("%s has no chat template, so it runs as a base model.", model.name)
        for cell in cells:
            problem = None
            try:
                _run_cell(cell, loaded.with_modifiers(cell.acting, model.name), chat, cache_path)
            except Exception as error:
                problem = _describe(error)
            yield cell, problem
        if also:
            also(loaded)
    finally:
        loaded.backend.close()


def _run_cell(cell: Cell, lm: ExtLM, chat: bool, cache_path: Path) -> None:
    entry, model = cell.job.entry, cell.model
    arguments = without_secrets({"base": model.base} | model.arguments)
    arguments |= {"gen_kwargs": model.gen_kwargs} if model.gen_kwargs else {}
    tracker = EvaluationTracker()
    # For each cell, lm-eval would spend seconds listing packages, and let git print an error.
    with (
        patched(evaluator, "add_env_info", lambda results: results.update(_environment())),
        patched(evaluator, "get_git_commit_hash", lambda: get_commit_from_path(Path.cwd())),
    ):
        results = simple_evaluate(
            lm,
            arguments,
            [entry.task],
            task_manager=task_manager(
                entry, cell.job.include_path, model.arguments.get("max_gen_toks")
            ),
            num_fewshot=entry.num_fewshot,
            limit=entry.limit,
            gen_kwargs=dict(entry.gen_kwargs),
            apply_chat_template=chat and own_chat_template(lm) is not None,
            use_cache=str(cache_path),
            evaluation_tracker=tracker,
            metadata=entry.metadata,
        )
    descriptions = [modifier.describe() for modifier in cell.modifiers]
    results["config"] |= {"model": "ext", "base": model.base, "modifiers": descriptions}
    results[SOURCES] = cell.job.sources
    results["config"] |= {"modifiers_name": cell.name} if cell.name else {}
    tracker.general_config_tracker.model_source = "ext"
    tracker.general_config_tracker.model_name = model.name
    with replacing(cell.folder, folder=True) as draft:
        _save(tracker, results, draft)


def _save(tracker: Any, results: dict[str, Any], folder: Path) -> None:
    samples, tracker.output_path = results.pop("samples"), str(folder / "results.json")
    tracker.save_results_aggregated(results, samples)
    for task, logged in samples.items():
        tracker.save_results_samples(task, logged)
    # lm-eval only logs a failure to save.
    try:
        json.loads(next(folder.glob("results_*.json")).read_bytes())
        lines = sum(path.read_bytes().count(b"\n") for path in folder.glob("samples_*"))
    except (StopIteration, ValueError):
        lines = -1
    if lines != sum(map(len, samples.values())):
        raise OSError("the files came out incomplete")


@cache
def _environment() -> Json:
    add_env_info(found := dict[str, object]())
    return found


def _describe(error: Exception) -> str:
    message = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return redact_message(" ".join(message.split()))


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
