"""Keeping today's date out of prompts, so that they are the same on every day."""

from contextlib import AbstractContextManager, nullcontext
from datetime import date, datetime
from functools import partial
from typing import Any

from harness_ext.patching import patched

FIXED_DATE = datetime(2026, 6, 15, 12)
_FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%B %d, %Y", "%Y年%m月%d日")


def fixed_date(lm: Any) -> AbstractContextManager[None]:
    """Make a harness model's chat template print `FIXED_DATE` for the length of a block."""
    tokenizer = getattr(lm, "tokenizer", None)
    templates = [getattr(tokenizer, "chat_template", ""), getattr(lm, "chat_template_args", "")]
    if "strftime_now" not in str(templates):
        return nullcontext()
    render = partial(tokenizer.apply_chat_template, strftime_now=FIXED_DATE.strftime)
    return patched(tokenizer, "apply_chat_template", render)


def date_in(prompt: object) -> str | None:
    """Give today's date if the prompt has it, as a tokenizer's own code can put it there."""
    today = date.today()
    return str(today) if any(today.strftime(form) in str(prompt) for form in _FORMS) else None
