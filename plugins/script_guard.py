"""Keeping replies in the target language's scripts."""

import codecs
import sys
from collections.abc import Sequence
from typing import Self

import regex
from pydantic import PositiveFloat, model_validator

from harness_ext import (
    BiasLogits,
    ConstrainRegex,
    Context,
    Edit,
    LanguageModifier,
    Modifier,
    Names,
    UserError,
    hookimpl,
    other_han_form,
    scripts_of,
)

# No mask on tokens could do this: whether a lone byte is wanted depends on the bytes before it.
_FENCED_CODE = r"```[^`]*(``?[^`]+)*"
_INLINE_CODE = r"`[^`\n]+"
# Common and Inherited hold what scripts share: spaces, marks, digits and emoji.
_SHARED = r"\p{sc=Common}\p{sc=Inherited}\p{N}\p{P}\p{S}"
_NAME_SCRIPTS = "Name Unicode scripts, such as script_guard.scripts=Hangul+Han."
_NAME = r"[\p{Lu}&&\p{Latin}][\p{Latin}0-9]{0,23}"


class ScriptGuard(LanguageModifier):
    """Rule out or discourage letters of other scripts, but not digits, punctuation or symbols."""

    name = "script_guard"
    edit_types = (ConstrainRegex, BiasLogits)

    scripts: Names = ()
    """The Unicode scripts to allow, such as Hangul+Han. By default, the language's own."""
    code: bool = True
    """Leave code between backticks alone."""
    latin_names: bool = False
    """Allow up to three capitalised Latin words in a row."""
    penalty: PositiveFloat | None = None
    """Ban nothing, and take this much off the logits of other scripts' tokens, in code too."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.penalty and (self.latin_names or (self.code and "code" in self.model_fields_set)):
            raise UserError(
                "script_guard.penalty acts on a token wherever it stands, so it cannot spare code "
                "or names. Drop penalty, or drop code and latin_names."
            )
        return self

    @property
    def edit_types_in_use(self) -> tuple[type[Edit], ...]:
        return (BiasLogits,) if self.penalty else (ConstrainRegex,)

    @property
    def needs_language(self) -> bool:
        return not self.scripts

    def edits(self, context: Context) -> list[Edit]:
        scripts = self.scripts or scripts_of(context.language)
        if not all(script.replace("_", "").isalpha() for script in scripts):
            raise UserError(_NAME_SCRIPTS)
        letter = "".join(rf"\p{{sc={script}}}" for script in scripts)
        if not self.scripts and (other_form := other_han_form(context.language)):
            letter += f"--[{other_form}]"
        if self.penalty:
            from harness_ext import token_bytes  # It loads torch.

            if context.model.tokenizer is None:
                raise UserError("`penalty` needs the model's tokenizer. Pass it as `tokenizer`.")
            tokens = token_bytes(context.model.tokenizer, context.model.vocab_size)
            return [BiasLogits(_foreign_tokens(tokens, letter), -self.penalty)]
        shared = rf"[{_SHARED}--[\p{{Cc}}\uFFFD`]]|[\n\t]"
        if self.code:
            between = rf"({shared}|{_FENCED_CODE}```|{_INLINE_CODE}`)*"
            unclosed = rf"({_FENCED_CODE}|{_INLINE_CODE})?"
        else:
            between, unclosed = rf"({shared}|`)*", ""
        if self.latin_names:
            # A name must be followed by a letter of the language before another may come.
            between = rf"{between}({_NAME}([ .\-]{_NAME}){{0,2}}{between})?"
        return [ConstrainRegex(rf"({between}[{letter}])*{between}{unclosed}")]


def _foreign_tokens(tokens: Sequence[bytes], letter: str) -> list[int]:
    """Return the tokens that hold a character of another script, or can only begin one."""
    try:
        foreign = regex.compile(f"[^[{letter}]{_SHARED}]", regex.V1)  # Sets as Rust writes them.
    except regex.error:
        raise UserError(_NAME_SCRIPTS) from None
    allowed = map(str.encode, foreign.sub("", "".join(map(chr, range(sys.maxunicode + 1)))))
    beginnings = {character[:end] for character in allowed for end in range(len(character))}
    found = []
    for index, token in enumerate(tokens):
        text, whole = codecs.utf_8_decode(token, "ignore", False)
        if foreign.search(text) or token[whole:] not in beginnings:
            found.append(index)
    return found


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [ScriptGuard]
