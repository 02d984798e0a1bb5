"""The replies that `harness-ext cci` has received, each saved as it arrives."""

import json
from pathlib import Path

from harness_ext.core.outcomes import Outcome
from harness_ext.core.reply import Item, Reply
from harness_ext.errors import UserError
from harness_ext.io.files import check_output

FORMAT = 1
_OPENING = b'{"cci_ratings_format": '


class Journal:
    """JSON Lines that are only ever appended to. Without a path, nothing is saved."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.replies: dict[str, Reply] = {}
        self._line_is_open = False
        if path:
            check_output(path)
        if path and path.exists():
            with path.open("rb") as file:
                for number, line in enumerate(file, start=1):
                    self._read(number, line)

    def _read(self, number: int, line: bytes) -> None:
        self._line_is_open = not line.endswith(b"\n")
        if not _OPENING.startswith(line.strip()[: len(_OPENING)]):
            raise UserError(
                f"{self._path}, line {number}: not a rating. Name another ratings file."
            )
        try:
            record = json.loads(line)
        except ValueError:  # Half written when the run was killed or the disk filled up.
            return
        if record["cci_ratings_format"] != FORMAT:
            raise UserError(f"{self._path} is in a newer format. Upgrade harness-ext.")
        item, outcome = Item(record["key"], ""), Outcome.read(record.get("outcome"))
        if not (
            reply := Reply(item, record["reply"], record["starts_in_reasoning"], outcome)
        ).missing:
            self.replies[item.id] = reply

    def add(self, key: str, reply: Reply) -> None:
        """Keep a reply. A missing one is not saved, so that the next run asks for it again."""
        self.replies[key] = reply
        if not self._path or reply.missing:
            return
        record = {
            "cci_ratings_format": FORMAT,
            "key": key,
            **reply.item.data,
            "sample": reply.item.sample,
        }
        record |= {
            "reply": reply.text,
            "starts_in_reasoning": reply.starts_in_reasoning,
            "outcome": reply.outcome.as_record(),
        }
        line = json.dumps(record, ensure_ascii=False)
        try:
            with self._path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write("\n" * self._line_is_open + line + "\n")
        except OSError as error:
            raise UserError(
                f"Cannot write {self._path}: {error.strerror}. Free some space and run this again; "
                "the ratings so far are kept."
            ) from None
        self._line_is_open = False
