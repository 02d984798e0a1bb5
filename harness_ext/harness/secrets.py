"""Where lm-eval itself would print or save the secrets in the arguments of `ext`."""

import inspect
import logging
import re
from functools import wraps
from types import ModuleType
from typing import Any

from harness_ext.errors import UserError
from harness_ext.harness.arguments import parse_arguments
from harness_ext.harness.evaluation import show_user_errors_without_traceback
from harness_ext.io.model_args import check_items, without_secrets
from harness_ext.io.redaction import SECRET_NAME, guard, guard_terminal, secrets_in


class _Arguments(dict[str, Any]):
    """Prints without its secrets. `lm_eval` prints its arguments above the table."""

    def __repr__(self) -> str:
        return repr(without_secrets(self))


def guard_parsing(module: ModuleType) -> None:
    """Keep `lm_eval` from quoting a malformed or repeated argument, which may be a key."""
    merge = module.MergeDictAction.__call__

    @wraps(merge)
    def check_and_merge(action: Any, parser: Any, namespace: Any, values: Any, flag: Any) -> None:
        try:
            if values and not isinstance(module.try_parse_json(values[0]), dict):
                check_items(item for text in values for item in module.split_top_level(text))
        except UserError as error:
            parser.exit(2, f"{flag}: {error}\n")
        except ValueError:
            parser.exit(2, f"{flag}: Invalid JSON. Use double quotes, and no comma before a }}.\n")
        merge(action, parser, namespace, values, flag)

    def drop_values(record: logging.LogRecord) -> bool:
        record.msg = re.sub(r"(?s)(Overwriting [^:]*):.*", r"\1", record.getMessage())
        record.args = ()
        return True

    module.MergeDictAction.__call__ = check_and_merge
    module.eval_logger.addFilter(drop_values)


def guard_command(module: ModuleType) -> None:
    """Start guarding as soon as the `lm_eval` command knows that its model is `ext`."""
    configure = module.EvaluatorConfig._configure

    @wraps(configure)
    def configure_and_guard(config: Any) -> Any:
        if config.model == "ext":
            show_user_errors_without_traceback()
            config.model_args = parse_arguments(config.model_args)
            config.gen_kwargs = parse_arguments(config.gen_kwargs)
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
    """Hide secrets from `simple_evaluate`, which logs arguments and copies them into tasks."""
    evaluate = module.simple_evaluate
    signature = inspect.signature(evaluate)

    @wraps(evaluate)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        given = call.arguments
        if not (given["model"] == "ext" or hasattr(given["model"], "modified_args")):
            return evaluate(*args, **kwargs)
        given["model_args"] = parse_arguments(given.get("model_args"))
        arguments = given["model_args"] | (given.get("metadata") or {})
        generation = parse_arguments(given.get("gen_kwargs"))
        guard([arguments, generation])
        if any(secrets_in(generation)):
            raise UserError(
                "gen_kwargs is saved with every reply. Put keys and headers in --model_args."
            )
        if results := evaluate(*call.args, **call.kwargs):
            results["config"]["model_args"] = without_secrets(
                parse_arguments(results["config"]["model_args"])
            )
            for config in results["configs"].values():
                if metadata := config.get("metadata"):
                    copied = {name: metadata[name] for name in metadata.keys() & arguments.keys()}
                    hidden = set(filter(SECRET_NAME.search, copied))
                    kept = {name: value for name, value in metadata.items() if name not in hidden}
                    config["metadata"] = kept | without_secrets(copied)
        return results

    module.simple_evaluate = guarded  # type: ignore[attr-defined]
