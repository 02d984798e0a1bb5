"""For plugin authors: a conformance check, and tiny models to run it on."""

from harness_ext.testing.conformance import check_modifier
from harness_ext.testing.models import tiny_model, tiny_tokenizer

__all__ = ["check_modifier", "tiny_model", "tiny_tokenizer"]
