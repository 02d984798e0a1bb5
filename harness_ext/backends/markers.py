"""The markers that one model puts around its reasoning, read from its tokenizer."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness_ext.core import reasoning
from harness_ext.io.logger import logger

# Parts of longer markers. Their loss alone does not hide where the reasoning ends.
_PARTS = {"<|channel|>", "<|message|>", "<|sep|>"}
_FIELDS = ("reasoning_content", "reasoning", "thinking")
_BARE_CHANNEL = re.compile(r"\A(analysis|commentary)")
_TAG = re.compile(r"<[^<>\s]{1,40}>|\[[^\[\]\s]{1,40}\]")


class Markers:
    """Decodes replies with their markers, and rewrites unusual ones as <think> and </think>.

    A saved reply can then be scored again without the tokenizer.
    """

    def __init__(self, tokenizer: Any = None, end_token: str | int | None = None) -> None:
        """Read a tokenizer's markers. `end_token` is lm-eval's `think_end_token`."""
        self._tokenizer = tokenizer
        own = _declared(tokenizer) or _rendered(tokenizer)
        renamed = dict(zip(own, (reasoning.OPEN, reasoning.CLOSE), strict=False))
        if end_token:
            end = tokenizer.decode([end_token]) if isinstance(end_token, int) else end_token
            if reasoning.strip_reasoning(end, starts_in_reasoning=True) is None:
                renamed[end] = reasoning.CLOSE
        # The tags of a longer closing marker also frame the answer, and are no part of it.
        for tag in _TAG.findall(own[1]) if own else ():
            renamed.setdefault(tag, tag if tag in _PARTS else "")
        self._renamed, self._has_end_token = renamed, bool(end_token)
        special = _special_tokens(tokenizer)
        self._has_channels = {"<|channel|>", "<|message|>"} <= set(special.values())
        self.special = {
            token: text
            for token, text in special.items()
            if reasoning.is_marker(text) or any(text in marker for marker in renamed)
        }
        """By id, the markers that ordinary decoding drops."""
        self._kept = self.special.keys() | {t for t, text in special.items() if text in _PARTS}
        self._dropped = special.keys() - self._kept
        usual = {getattr(tokenizer, f"{kind}_token_id", None) for kind in ("bos", "eos", "unk")}
        self._unknown = set() if renamed or end_token else self._dropped - usual

    def decode(self, tokens: Sequence[int]) -> str:
        """Decode a reply without its special tokens, but for the markers."""
        if self._kept.isdisjoint(tokens):
            self._warn_of_unknown_marker(tokens)
            return self.standardise(self._tokenizer.decode(tokens, skip_special_tokens=True))
        return self.standardise(
            self._tokenizer.decode([t for t in tokens if t not in self._dropped])
        )

    def _warn_of_unknown_marker(self, tokens: Sequence[int]) -> None:
        written = [n for n, token in enumerate(tokens) if token not in self._dropped] or [0]
        if inside := [t for t in tokens[written[0] : written[-1]] if t in self._unknown]:
            self._unknown = set()
            logger.warning(
                "The model writes %s inside a reply, and the text on both sides is scored. If it "
                "ends the reasoning, name it as think_end_token in --model_args.",
                self._tokenizer.convert_ids_to_tokens(inside[-1]),
            )

    def standardise(self, text: str) -> str:
        if self._has_channels:  # Ordinary decoding leaves only the channel's name.
            text = _BARE_CHANNEL.sub(r"<|channel|>\1<|message|>", text)
        for marker, standard in self._renamed.items():
            text = text.replace(marker, standard)
        return text

    def opens(self, prompt: object) -> bool:
        """Whether the reply to this prompt starts inside reasoning."""
        return isinstance(prompt, str) and reasoning.opens_reasoning(self.standardise(prompt))

    def may_open(self, prompt: object) -> bool:
        """Whether reasoning can start unseen: `think_end_token` tells only where it ends."""
        return self.opens(prompt) or (self._has_end_token and not self.closes(prompt))

    def closes(self, prompt: object) -> bool:
        """Whether this prompt has switched reasoning off."""
        return isinstance(prompt, str) and reasoning.closes_reasoning(self.standardise(prompt))


def markers_of(lm: Any) -> Markers:
    """Give a harness model's markers, found once."""
    if lm is None:
        return Markers()
    if "_harness_ext_markers" not in vars(lm):
        found = Markers(getattr(lm, "tokenizer", None), getattr(lm, "think_end_token", None))
        lm._harness_ext_markers = found
    markers: Markers = lm._harness_ext_markers
    return markers


def _special_tokens(tokenizer: Any) -> dict[int, str]:
    if not hasattr(tokenizer, "all_special_ids"):
        return {}
    ids = set(tokenizer.all_special_ids)
    with suppress(AttributeError, NotImplementedError):  # Mistral's own tokenizer has none.
        ids |= {id for id, token in tokenizer.added_tokens_decoder.items() if token.special}
    return {id: tokenizer.convert_ids_to_tokens(id) for id in ids}


def _unless_known(opening: str, closing: str) -> tuple[str, ...]:
    is_read = reasoning.strip_reasoning(f"{opening}a{closing}b") == "b"
    return () if is_read and reasoning.strip_reasoning(opening) is None else (opening, closing)


def _declared(tokenizer: Any) -> tuple[str, ...]:
    """Read the pair from the tokenizer's response template."""
    fields = (getattr(tokenizer, "response_template", None) or {}).get("fields", {})
    for field in filter(None, map(fields.get, _FIELDS)):
        pair = field.get("open"), field.get("close")
        if all(isinstance(marker, str) and marker.strip() for marker in pair):
            return _unless_known(*(marker.strip() for marker in pair))
    return ()


def _rendered(tokenizer: Any) -> tuple[str, ...]:
    """Find the tags that the chat template writes around an earlier turn's reasoning."""
    thought, answer = "\ue000", "\ue001"

    def before_answer(**fields: str) -> str:
        turns = [
            {"role": "user", "content": "?"},
            {"role": "assistant", "content": answer, **fields},
        ]
        return str(tokenizer.apply_chat_template(turns, tokenize=False)).partition(answer)[0]

    try:
        plain, reasoned = before_answer(), before_answer(**dict.fromkeys(_FIELDS, thought))
    except Exception:  # There is no template, or it takes no such turn.
        return ()
    before, _, after = reasoned.partition(thought)
    opening, closing = _TAG.findall(before)[-1:], _TAG.findall(after)[:1]
    if not (opening and closing) or reasoning.strip_reasoning(after, True) is not None:
        return ()
    # A tag that opens every turn is the role's, and says nothing about reasoning.
    if opening[0] in plain and closing[0] not in plain.rpartition(opening[0])[2]:
        return ()
    # Where the answer is a turn of its own, the role's name is part of the closing marker.
    return _unless_known(opening[0], after.strip() if _TAG.sub("", after).strip() else closing[0])
