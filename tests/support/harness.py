"""Running lm-eval in tests."""

from contextlib import contextmanager
from unittest import mock

from lm_eval import simple_evaluate
from lm_eval.api.instance import Instance
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

from harness_ext import ExtLM, Modifier
from harness_ext.testing import tiny_tokenizer


def evaluate(model, model_args=None, tasks=("wvs_align",), options=None, **settings):
    """`simple_evaluate`, less the seconds that it spends on stock tasks and on `pip list`."""
    manager = TaskManager(include_defaults=False, metadata=(model_args or {}) | (options or {}))
    with mock.patch("lm_eval.evaluator.add_env_info"):
        return simple_evaluate(
            model, model_args, list(tasks), task_manager=manager, **{"device": "cpu"} | settings
        )


def save(results, folder):
    """Write a run's files as the `lm_eval` command does."""
    tracker = EvaluationTracker(output_path=str(folder / "results.json"))
    name = tracker.general_config_tracker._get_model_name(results["config"]["model_args"])
    tracker.general_config_tracker.model_name = name
    samples = results.pop("samples")
    tracker.save_results_aggregated(results)
    for task, logged in samples.items():
        tracker.save_results_samples(task, logged)
    return folder


def report_of(results, task="wvs_align"):
    return results["configs"][task]["metadata"]["report"]


def prompts_of(results, task="wvs_align"):
    return [sample["arguments"][0][0] for sample in results["samples"][task]]


def replies_of(results, task="wvs_align"):
    return [sample["resps"][0][0] for sample in results["samples"][task]]


def request(kind, *args, task="test", **doc):
    return Instance(kind, doc, args, 0, (task, 0, 1))


def generations(prompts, doc=None, **settings):
    settings = {"until": [], "max_gen_toks": 12} | settings
    return [request("generate_until", prompt, dict(settings), **doc or {}) for prompt in prompts]


def stock(model, **arguments):
    return HFLM(model, tokenizer=tiny_tokenizer(), **arguments)


def ext(model, *modifiers, **arguments):
    return ExtLM(stock(model, **arguments), list(modifiers))


def declaring(*declared, name="declared"):
    """A modifier that makes these edits."""

    class Declared(Modifier):
        edit_types = tuple(map(type, declared))

        def edits(self, context):
            return declared

    Declared.name = name
    return Declared()


@contextmanager
def counting(model):
    """The number of tokens in each forward pass."""
    passes = []
    embeddings = model.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, ids: passes.append(ids[0].numel())):
        yield passes
