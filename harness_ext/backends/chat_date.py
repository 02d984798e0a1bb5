"""Keeping today's date out of prompts, so that they are the same on every day."""

import sys
from contextlib import AbstractContextManager, nullcontext
from datetime import date, datetime
from types import SimpleNamespace

from harness_ext.backends.patching import patched

FIXED_DATE = datetime(2026, 6, 15, 12)
_FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%B %d, %Y", "%Y年%m月%d日")


def fixed_date() -> AbstractContextManager[None]:
    """Make every chat template print `FIXED_DATE` as today's, for the length of a block."""
    if not (templates := sys.modules.get("transformers.utils.chat_template_utils")):
        return nullcontext()
    return patched(templates, "datetime", SimpleNamespace(now=lambda: FIXED_DATE))


def date_in(prompt: object) -> str | None:
    """Give today's date if the prompt has it, as a tokenizer's own code can put it there."""
    today = date.today()
    return str(today) if any(today.strftime(form) in str(prompt) for form in _FORMS) else None
