"""For plugin authors: conformance checks, and tiny models to run them on."""

from harness_ext.testing.benchmarks import check_benchmark
from harness_ext.testing.conformance import check_modifier
from harness_ext.testing.models import tiny_model, tiny_tokenizer

__all__ = ["check_benchmark", "check_modifier", "tiny_model", "tiny_tokenizer"]
