"""The one rule for "the same model": for a cached reply, a suite's cell and a leaderboard's row."""

from collections.abc import Sequence

from harness_ext.core.reply import Json
from harness_ext.io.digest import digest
from harness_ext.io.model_args import without_secrets

# These say where and how fast a model runs, or are modifiers, which count by their contents.
_NOT_THE_MODEL = {
    *("batch_size", "max_batch_size", "num_concurrent", "max_retries", "timeout", "device"),
    *("parallelize", "trust_remote_code", "cache_dir", "gpu_memory_utilization"),
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("reasoning_tokens", "score_missing", "base", "modifiers", "plugins"),
}


def shaping_replies(arguments: Json) -> dict[str, object]:
    """Keep the arguments that make a model what it is."""
    known = without_secrets(arguments)
    return {k: v for k, v in known.items() if k not in _NOT_THE_MODEL and "." not in k}


def model_key(base: str, arguments: Json, weights: object, modifiers: Sequence[Json]) -> str:
    """Hash a model: `weights` is all that is known of them, and each modifier is as described."""
    versions = [(modifier["identity"], modifier.get("source")) for modifier in modifiers]
    return digest([base, shaping_replies(arguments), weights, versions], 32)
