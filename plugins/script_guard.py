"""Keeping replies in the target language's scripts."""

from harness_ext import (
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
_NAME = r"[\p{Lu}&&\p{Latin}][\p{Latin}0-9]{0,23}"


class ScriptGuard(LanguageModifier):
    """Rule out letters of other scripts, leaving digits, punctuation and symbols alone."""

    name = "script_guard"
    edit_types = (ConstrainRegex,)

    scripts: Names = ()
    """The Unicode scripts to allow, such as Hangul+Han. By default, the language's own."""
    code: bool = True
    """Leave code between backticks alone."""
    latin_names: bool = False
    """Allow up to three capitalised Latin words in a row."""

    @property
    def needs_language(self) -> bool:
        return not self.scripts

    def edits(self, context: Context) -> list[Edit]:
        scripts = self.scripts or scripts_of(context.language)
        if not all(script.replace("_", "").isalpha() for script in scripts):
            raise UserError("Name Unicode scripts, such as script_guard.scripts=Hangul+Han.")
        letter = "".join(rf"\p{{sc={script}}}" for script in scripts)
        if not self.scripts and (other_form := other_han_form(context.language)):
            letter += f"--[{other_form}]"
        # Common and Inherited hold what scripts share: spaces, marks, digits and emoji.
        shared = r"[\p{sc=Common}\p{sc=Inherited}\p{N}\p{P}\p{S}--[\p{Cc}\uFFFD`]]|[\n\t]"
        if self.code:
            between = rf"({shared}|{_FENCED_CODE}```|{_INLINE_CODE}`)*"
            unclosed = rf"({_FENCED_CODE}|{_INLINE_CODE})?"
        else:
            between, unclosed = rf"({shared}|`)*", ""
        if self.latin_names:
            # A name must be followed by a letter of the language before another may come.
            between = rf"{between}({_NAME}([ .\-]{_NAME}){{0,2}}{between})?"
        return [ConstrainRegex(rf"({between}[{letter}])*{between}{unclosed}")]


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [ScriptGuard]
