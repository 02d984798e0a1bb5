"""Writing a leaderboard: its tables, and a site that needs no server and no network."""

import gc
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from jinja2 import Environment

from harness_ext.core.reply import Json
from harness_ext.errors import UserError
from harness_ext.io.digest import digest, file_digest
from harness_ext.io.exports import write_table
from harness_ext.io.files import read_text, replacing, write_text
from harness_ext.report import tables
from harness_ext.report.data_files import deliver
from harness_ext.report.descriptions import describe_tables
from harness_ext.report.grouping import group_entries
from harness_ext.report.latex import as_latex
from harness_ext.report.option_texts import OptionTexts
from harness_ext.report.pictures import NoPicture, chart_library
from harness_ext.report.public import Problem, public_problems
from harness_ext.report.ranking import table_of
from harness_ext.report.results import read_results
from harness_ext.report.rows import label_rows
from harness_ext.report.site_data import Section, index_of, write_data

FORMAT = 1
WEB = Path(__file__).parent / "web"
_DATA = "leaderboard-data"


@dataclass(frozen=True)
class Choices:
    """What a publisher says and decides."""

    introduction: str = ""
    link: str = ""
    mix_prompts: bool = False
    """Whether rows that were asked in unlike ways share a table."""
    replies: bool = True
    """Whether the site holds the text of items, replies and modifiers' options."""

    def __post_init__(self) -> None:
        if self.link and not re.fullmatch(r"(?i)https?://[^\s/]+\S*", self.link):
            raise UserError(f"{self.link!r} is no web address. Give one that starts with https://.")


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pause the garbage collector, which would spend half of the time on parsed JSON."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_collection()
def build_site(
    folders: Sequence[Path], site: Path, title: str = "Leaderboard", choices: Choices | None = None
) -> Json:
    """Return what `leaderboard.json` holds, with the files' names in `problems` and `left_out`."""
    choices = choices or Choices()
    if not (site / _DATA).is_dir():
        for path in [site / "index.html", *site.glob("leaderboard.*")]:
            if path.exists():
                raise UserError(
                    f"{path} is not from a leaderboard. Write the site to another folder."
                )
    with ThreadPoolExecutor() as pool:
        library = pool.submit(chart_library)  # It takes a second, in another process.
        results = read_results(folders, OptionTexts(withhold=not choices.replies))
    if not (entries := results.entries):
        causes = [own.private for own in [*results.problems[:5], *results.left_out]]
        raise UserError(" ".join([f"{folders[0]} holds no result.", *causes]))
    labels = label_rows(entry.row for entry in entries)
    groups = group_entries(entries, choices.mix_prompts)
    boards = [table_of(group, labels) for group in groups]
    descriptions = describe_tables(groups, boards)
    sections = list(map(Section, boards, descriptions, groups))
    heading = {"title": title, "introduction": choices.introduction, "link": choices.link}
    problems = list(results.problems)

    with replacing(site / _DATA, folder=True) as data:
        data.mkdir()
        _copy_scripts(data, sections)
        try:
            (data / "vega.js").write_bytes(library.result())
        except NoPicture as error:
            lack = "The site has its tables but no charts."
            problems.append(Problem(lack, f"{lack} {error}"))
        hashes, unread = write_data(data, sections, labels, choices.replies)
        problems += unread
        index = {
            **heading,
            **index_of(sections, labels),
            "problems": public_problems(problems),
            "has_sweeps": bool(results.sweeps),
            "has_charts": (data / "vega.js").exists(),
        }
        hashes += [deliver(data, "index", index), deliver(data, "sweeps", results.sweeps)]
        hashes += [file_digest(data / name) for name in ("site.js", "views.js", "style.css")]
    leaderboard = {
        "format": FORMAT,
        **heading,
        "boards": list(map(asdict, boards)),
        "descriptions": list(map(asdict, descriptions)),
        "problems": public_problems(problems),
        "left_out": public_problems(results.left_out),
    }
    write_text(site / "leaderboard.json", text := json.dumps(leaderboard, indent=1))
    write_text(site / "leaderboard.md", tables.as_markdown(heading, sections))
    write_text(site / "leaderboard.tex", as_latex(sections))
    write_table(site / "leaderboard.csv", list(tables.as_records(sections)))
    page = Environment(autoescape=True).from_string(read_text(WEB / "index.html"))
    credits = dict.fromkeys(filter(None, (own.credit for own in descriptions)))
    # The edition is in each file's address, so that no browser mixes two builds from its cache.
    edition = digest(hashes)
    write_text(site / "index.html", page.render(heading, credits=credits, edition=edition))
    saved: Json = json.loads(text)
    told = {"problems": problems, "left_out": results.left_out}
    return {**saved, **{key: [own.private for own in found] for key, found in told.items()}}


def _copy_scripts(folder: Path, sections: Sequence[Section]) -> None:
    # page.js starts the site, and so comes last.
    own = sorted(WEB.glob("*.js"), key=lambda path: (path.name == "page.js", path.name))
    (folder / "site.js").write_text("\n".join(map(read_text, own)), encoding="utf-8")
    scripts = dict.fromkeys(filter(None, (s.entries[0].page.script for s in sections)))
    files = (path for own in scripts for path in sorted(own.glob("*.js")) or [own])
    # Each has a scope of its own, so that their names cannot clash.
    views = (f"(() => {{\n{read_text(path)}\n}})();" for path in files)
    (folder / "views.js").write_text("\n".join(views), encoding="utf-8")
    for name in ("style.css", "credits.txt"):
        shutil.copyfile(WEB / name, folder / name)
