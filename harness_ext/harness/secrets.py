"""Where lm-eval itself would print or save the secrets in the arguments of `ext`."""

import inspect
from collections.abc import Mapping
from functools import wraps
from types import ModuleType
from typing import Any

from harness_ext.errors import UserError
from harness_ext.io.model_args import SECRET_NAME, without_secrets
from harness_ext.io.redaction import guard, guard_terminal, secrets_in


class _Arguments(dict[str, Any]):
    """Prints without its secrets. `lm_eval` prints its arguments above the table."""

    def __repr__(self) -> str:
        return repr(without_secrets(self))


def guard_command(module: ModuleType) -> None:
    """Start guarding as soon as the `lm_eval` command knows that its model is `ext`."""
    configure = module.EvaluatorConfig._configure

    @wraps(configure)
    def configure_and_guard(config: Any) -> Any:
        result = configure(config)
        if config.model == "ext":
            guard([config.model_args, config.metadata, config.gen_kwargs])
            guard_terminal()
            config.model_args, config.metadata = map(
                _Arguments, (config.model_args, config.metadata)
            )
        return result

    module.EvaluatorConfig._configure = configure_and_guard


def guard_evaluation(module: ModuleType) -> None:
    """`simple_evaluate` logs the arguments, and copies them into every stock task's metadata."""
    evaluate = module.simple_evaluate
    signature = inspect.signature(evaluate)

    @wraps(evaluate)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        if not (given["model"] == "ext" or hasattr(given["model"], "modified_args")):
            return evaluate(*args, **kwargs)
        arguments, generation = (_parsed(given.get(name)) for name in ("model_args", "gen_kwargs"))
        arguments |= given.get("metadata") or {}
        guard([arguments, generation])
        if any(secrets_in(generation)):
            raise UserError(
                "gen_kwargs is saved with every reply. Put keys and headers in --model_args."
            )
        if results := evaluate(*args, **kwargs):
            results["config"]["model_args"] = without_secrets(
                _parsed(results["config"]["model_args"])
            )
            for config in results["configs"].values():
                if metadata := config.get("metadata"):
                    copied = {name: metadata[name] for name in metadata.keys() & arguments.keys()}
                    hidden = set(filter(SECRET_NAME.search, copied))
                    kept = {name: value for name, value in metadata.items() if name not in hidden}
                    config["metadata"] = kept | without_secrets(copied)
        return results

    module.simple_evaluate = guarded  # type: ignore[attr-defined]


def _parsed(arguments: str | Mapping[str, Any] | None) -> dict[str, Any]:
    from lm_eval.utils import simple_parse_args_string

    return dict(
        simple_parse_args_string(arguments) if isinstance(arguments, str) else arguments or {}
    )
