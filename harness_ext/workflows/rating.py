"""CCI of a user's own text, rated by any harness model."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from harness_ext.benchmarks.cci import raters
from harness_ext.benchmarks.cci.benchmark import Cci
from harness_ext.benchmarks.cci.corpus import describe
from harness_ext.benchmarks.cci.cultures import Cultures
from harness_ext.benchmarks.cci.index import Rating, flat_warning
from harness_ext.benchmarks.cci.journal import Journal
from harness_ext.core.options import split_names
from harness_ext.core.outcomes import require_a_reply
from harness_ext.core.reply import Item
from harness_ext.errors import UserError
from harness_ext.harness.asker import Asker
from harness_ext.harness.asking import own_chat_template
from harness_ext.harness.loading import load_ext
from harness_ext.harness.model import ExtLM
from harness_ext.io.digest import digest
from harness_ext.io.logger import logger
from harness_ext.text.pairs import Reason

_TEXTS_AT_A_TIME = 2000


def score_cci(
    texts: str | Iterable[str],
    target: str | Sequence[str],
    model: Any = "hf",
    model_args: str | Mapping[str, Any] = "",
    *,
    cultures: str | Sequence[str] = (),
    repeats: int = raters.REPEATS,
    ratings: str | Path | None = None,
    template: str | Path | None = None,
    gen_kwargs: Mapping[str, Any] | None = None,
    chat_template: bool = True,
) -> Any:
    """Rate texts. Gives a dict for one, or a list, as `harness-ext cci --json` prints it.

    `model` is a harness model or its name. With a `ratings` file, no sample is asked twice.
    """
    chosen = Cultures.resolve(split_names(target), split_names(cultures))
    rater = raters.Generality(chosen, Path(template) if template else None)
    listed = [texts] if isinstance(texts, str) else list(texts)
    if others := [text for text in listed if not isinstance(text, str)]:
        raise UserError(f"{others[0]!r} is not a text. Give strings, and '' for a missing one.")
    check_repeats(repeats)
    journal = Journal(Path(ratings) if ratings else None)
    lm = load_ext(model_args, model)
    results = list(
        map(describe, rate(lm, rater, listed, journal, repeats, gen_kwargs, chat_template))
    )
    return results[0] if isinstance(texts, str) else results


def check_repeats(repeats: int) -> None:
    if not 1 <= repeats <= raters.MAX_REPEATS:
        raise UserError(f"repeats is {repeats}. Give 1 to {raters.MAX_REPEATS}.")


def rate(
    lm: ExtLM,
    rater: raters.Rater,
    texts: Sequence[str],
    journal: Journal,
    repeats: int,
    gen_kwargs: Mapping[str, Any] | None,
    chat: bool,
) -> list[Rating]:
    if lm.world_size > 1:
        raise UserError(
            "Each process would rate every text. Run one, with base=vllm for more GPUs."
        )
    template = own_chat_template(lm) if chat else None
    asker = Asker(Cci, lm, template, None, {"temperature": Cci.temperature, **(gen_kwargs or {})})
    samples, identity = range(repeats if asker.generation["do_sample"] else 1), lm.identity()

    def items_for(text: str) -> dict[str, Item]:
        item = Item("", rater.prompt(text), {"text": text}, schema=rater.schema)
        asked = [identity, asker.frame(item.prompt), asker.generation]
        return {digest([*asked, n], 32): replace(item, sample=n) for n in samples}

    def unrated(reason: Reason) -> Rating:
        return Rating(rater, np.empty((0, len(rater.keys))), (reason,) * len(samples))

    distinct = list(dict.fromkeys(text for text in texts if text.strip()))
    ratings = {}
    starts = range(0, len(distinct), _TEXTS_AT_A_TIME)
    for start in tqdm(starts, "Rating", unit="part", disable=len(starts) < 2):
        asked = {text: items_for(text) for text in distinct[start : start + _TEXTS_AT_A_TIME]}
        for text in [
            t for t, some in asked.items() if asker.excess_tokens(next(iter(some.values())))
        ]:
            ratings[text] = unrated(Reason.TOO_LONG)
            del asked[text]
        items = {key: item for some in asked.values() for key, item in some.items()}
        if pending := {key: item for key, item in items.items() if key not in journal.replies}:
            _seed(list(pending))
            asker.ask(pending, journal.add)
        for text, some in asked.items():
            ratings[text] = Rating.of(rater, text, [journal.replies[key] for key in some])
    require_a_reply([outcome for rating in ratings.values() for outcome in rating.outcomes])
    if warning := flat_warning(list(ratings.values())):
        logger.warning(warning)
    return [ratings.get(text) or unrated(Reason.EMPTY) for text in texts]


def _seed(keys: Sequence[str]) -> None:
    """Seed by the job, so that a resumed one does not draw the saved samples again."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(int(digest(keys), 16))
