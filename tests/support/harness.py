"""Running lm-eval in tests."""

from unittest import mock

from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager


def evaluate(model, model_args=None, tasks=("wvs_align",), options=None, **settings):
    """`simple_evaluate`, less the seconds that it spends on stock tasks and on `pip list`."""
    manager = TaskManager(include_defaults=False, metadata=(model_args or {}) | (options or {}))
    with mock.patch("lm_eval.evaluator.add_env_info"):
        return simple_evaluate(
            model, model_args, list(tasks), task_manager=manager, **{"device": "cpu"} | settings
        )


def report_of(results):
    return results["configs"]["wvs_align"]["metadata"]["report"]


def prompts_of(results):
    return [sample["arguments"][0][0] for sample in results["samples"]["wvs_align"]]


def replies_of(results, task="wvs_align"):
    return [sample["resps"][0][0] for sample in results["samples"][task]]
