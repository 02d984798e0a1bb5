"""An example plugin: make a model spell its numbers out."""

from harness_ext import BiasLogits, Context, Modifier, hookimpl


class NoDigits(Modifier):
    """Discourage every token that has a digit in it."""

    name = "no_digits"
    edit_types = (BiasLogits,)

    strength: float = 10.0
    """How much to take off those tokens' logits."""

    def edits(self, context: Context) -> list[BiasLogits]:
        tokenizer = context.model.tokenizer
        texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        digits = [token for token, text in enumerate(texts) if any(map(str.isdigit, text))]
        return [BiasLogits(digits, -self.strength)]


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [NoDigits]
