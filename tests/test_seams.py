"""The internals of lm-eval and transformers that we rely on. A failure names the one that moved."""

import inspect
from importlib.util import find_spec
from pathlib import Path

import pytest
from lm_eval import evaluator
from lm_eval.api.group import Group
from lm_eval.api.model import LM, CachingLM
from lm_eval.config.evaluate_config import EvaluatorConfig
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.huggingface import HFLM
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI
from lm_eval.tasks import TaskManager
from support.harness import stock
from transformers.utils import chat_template_utils
from transformers.utils.hub import cached_files

from harness_ext.backends.selection import backend_for
from harness_ext.testing import tiny_model

LM_EVAL = Path(find_spec("lm_eval").origin).parent


def test_the_variables_that_we_read_from_the_frame_of_evaluate():
    code = inspect.unwrap(evaluator.evaluate).__code__
    assert code.co_name == "evaluate"
    assert {"lm", "apply_chat_template", "requests"} <= {*code.co_varnames, *code.co_cellvars}


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (TaskManager, "match_tasks"),
        (Group, "aggregate"),
        (LM, "create_from_arg_obj"),
        (EvaluatorConfig, "process_tasks"),
        (HFLM, "_get_backend"),
        (HFLM, "_loglikelihood_tokens"),
        (HFLM, "_model_call"),
        (chat_template_utils, "datetime"),
        (CachingLM, "__getattr__"),
        (evaluator, "add_env_info"),
        (evaluator, "get_git_commit_hash"),
        (EvaluationTracker, "save_results_samples"),
    ],
)
def test_what_we_wrap_or_call(owner, name):
    assert name in vars(owner)


def test_the_methods_by_which_we_know_a_backend():
    names = [backend_for(model).name for model in (HFLM, LocalChatCompletion, LocalCompletionsAPI)]
    assert names == ["hf", "openai", "openai"]


def test_the_attributes_of_the_hf_model_that_our_loop_reads():
    lm = stock(tiny_model())
    names = "add_bos_token backend batch_size_per_gpu max_batch_size mixed_precision_dtype "
    names += "prefix_token_id softmax_dtype think_end_token tok_batch_encode truncation"
    assert [name for name in names.split() if not hasattr(lm, name)] == []


@pytest.mark.parametrize("model", [LocalChatCompletion, LocalCompletionsAPI])
def test_generation_settings_override_an_apis_own_seed(model):
    lm = model(base_url="http://127.0.0.1/", model="m", tokenizer_backend=None)
    settings = {"seed": 7, "response_format": "schema"}
    payload = lm._create_payload([{"role": "user", "content": ""}], True, settings, seed=lm._seed)
    assert (payload["seed"], payload["response_format"]) == (7, "schema")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        # We swap the class, and give Ray's replicas their edits through these arguments.
        ("models/vllm_causallms.py", "self.model = LLM(**self.model_args)"),
        ("models/vllm_causallms.py", "llm = LLM(**model_args)"),
        ("models/vllm_causallms.py", "stop=until, **kwargs)"),
        # We find each row's continuation from the same windows.
        (
            "models/huggingface.py",
            "(context_enc + continuation_enc)[-(self.max_length + 1) :][:-1]",
        ),
        ("models/vllm_causallms.py", "max_cxt_len = self.max_length - 1"),
        ("models/vllm_causallms.py", "self._model_generate(requests=inputs, generate=False)"),
        # We refuse bad task options here, before the model loads.
        ("config/evaluate_config.py", "task_manager.match_tasks("),
        # We read an ask's results by their place in the log.
        ("evaluator.py", "instances.sort(key=lambda x: x.idx)"),
    ],
)
def test_code_that_cannot_be_imported_or_called_on_its_own(file, text):
    assert text in (LM_EVAL / file).read_text()


def test_transformers_can_be_asked_for_a_file_that_may_be_missing():
    assert "_raise_exceptions_for_missing_entries" in inspect.signature(cached_files).parameters
