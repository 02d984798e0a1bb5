"""Making replies to score out of the rows of a user's table."""

from collections.abc import Sequence
from dataclasses import dataclass

from tqdm import tqdm

from harness_ext.benchmarks.confusion import lcb
from harness_ext.benchmarks.confusion.chat_logs import read_exchange
from harness_ext.benchmarks.confusion.hard import SETTINGS
from harness_ext.benchmarks.confusion.user_language import expected_language
from harness_ext.core.outcomes import Outcome
from harness_ext.core.reply import Item, Reply
from harness_ext.errors import UserError
from harness_ext.io.tables import Row
from harness_ext.text.detection import Detector
from harness_ext.text.languages import UNDETERMINED, language_tag


@dataclass(frozen=True)
class TableReader:
    detector: Detector
    language: str
    """For the rows without a label. If it is empty, their user's turn decides."""
    prompt_column: str | None
    reply_column: str | None
    language_column: str | None

    def read(self, rows: Sequence[Row]) -> list[Reply | None]:
        if self.language:
            self.detector.check_language(self.language)
        if self.language_column and not any(self.language_column in row.cells for row in rows):
            raise rows[0].error(f"there is no column `{self.language_column}`. Mend the flag.")
        replies = list(map(self._reply, tqdm(rows, "Reading", delay=3)))
        items = [reply.item for reply in replies if reply]
        if items and all("inferred" in item.data and not item.data["text"] for item in items):
            raise UserError(
                f"{rows[0].path} has neither a language nor the user's turn. "
                "Give --language, --language_column or --prompt_column."
            )
        return replies

    def _reply(self, row: Row) -> Reply | None:
        if not (exchange := read_exchange(row, self.prompt_column, self.reply_column)):
            return None
        id, source, task, reference = (_cell(row, c) for c in ("id", "source", "task", "reference"))
        place = f"{source}/{id}" if id else exchange.prompt or f"{row.path}:{row.line}"
        if id and task == "monolingual":  # LCB's two tasks give one id to different prompts.
            place = f"{task}/{place}"
        data: dict[str, object] = {"text": exchange.prompt, "cut": False, "place": place}
        if language := self._label(row):
            if source and "completion" in row.cells:
                data["lcb"] = {"task": task if task in lcb.TASKS else None, "source": source}
        else:
            language = expected_language(exchange.prompt, exchange.earlier, self.detector)
            data["inferred"] = True
        groups = {"setting": setting} if (setting := _cell(row, "setting")) in SETTINGS else {}
        item = Item(id, "", data, groups, language, reference or None)
        if isinstance(exchange.reply, Outcome):
            return Reply(item, "", outcome=exchange.reply)
        return Reply(item, exchange.reply)

    def _label(self, row: Row) -> str | None:
        columns = [self.language_column] if self.language_column else ["language", "lang"]
        label = next((row.text(column) for column in columns if row.has(column)), self.language)
        if (tag := language_tag(label)) in ("", UNDETERMINED):
            return None
        try:
            self.detector.check_language(tag)
        except UserError as error:
            raise row.error(str(error)) from None
        return tag


def _cell(row: Row, column: str) -> str:
    """Read an optional column. A log may use its name for something else, such as an object."""
    value = row.cells.get(column)
    return str(value).strip() if isinstance(value, str | int | float) else ""
