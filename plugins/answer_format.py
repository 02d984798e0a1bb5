"""Constrained decoding, so that small and base models can be scored."""

from harness_ext import ConstrainJson, Context, Edit, Modifier, hookimpl


class AnswerFormat(Modifier):
    """Hold each reply to the JSON schema that the task declares for it."""

    name = "answer_format"
    edit_types = (ConstrainJson,)

    def edits(self, context: Context) -> list[Edit]:
        return [ConstrainJson()]


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [AnswerFormat]
