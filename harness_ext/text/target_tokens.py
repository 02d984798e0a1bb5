"""Finding the tokens of a vocabulary that belong to a language."""

from collections.abc import Mapping, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from harness_ext.errors import UserError
from harness_ext.text.languages import language_code, scripts_of

# Among the languages that we measure, only these scripts serve more than one.
_SHARED_SCRIPTS = {"Latn", "Hani"}
_LETTER = regex.compile(r"[[\p{L}\p{M}]--[\p{sc=Common}\p{sc=Inherited}]]", regex.V1)


def target_tokens(
    tokens: Sequence[bytes], language: str, counts: Mapping[str, NDArray[np.intp]]
) -> NDArray[np.bool_]:
    """Return a mask of the language's tokens: by script, or else by where each is commonest.

    `counts` holds each language's token counts in a corpus. They decide for Latin and Han
    letters, and for bytes that are part of a character.
    """
    scripts = set(scripts_of(language))
    allowed, distinctive = (
        regex.compile("|".join(rf"\p{{sc={script}}}" for script in chosen) or "(?!)")
        for chosen in (scripts, scripts - _SHARED_SCRIPTS)
    )
    target, undecided = np.zeros(len(tokens), bool), np.zeros(len(tokens), bool)
    for index, token in enumerate(tokens):
        text = token.decode(errors="ignore")
        letters = _LETTER.findall(text)
        if all(map(allowed.match, letters)):
            target[index] = bool(distinctive.search(text) and letters)
            undecided[index] = not target[index] and (bool(letters) or text.encode() != token)
    frequency = {name: count / count.sum() for name, count in counts.items()}
    if (language := language_code(language)) not in frequency:
        raise UserError(f"The corpus has no text in {language}. Give one that has, with --corpus.")
    own = frequency.pop(language)
    commonest: NDArray[np.bool_] = own > np.max(list(frequency.values()), axis=0)
    return target | (undecided & commonest)
