"""Writing a leaderboard: its tables, and a site that needs no server and no network."""

import html
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import vl_convert

from harness_ext.core.reply import Json
from harness_ext.errors import UserError
from harness_ext.io.exports import write_table
from harness_ext.io.files import read_text, replacing, write_text
from harness_ext.report import tables
from harness_ext.report.ranking import group_entries, table_of
from harness_ext.report.results import Entry, read_results
from harness_ext.report.rows import label_rows

FORMAT = 1
WEB = Path(__file__).parent / "web"
_DATA = "leaderboard-data"


def build_site(folders: Sequence[Path], site: Path, title: str = "Leaderboard") -> Json:
    """Return what `leaderboard.json` holds."""
    if not (site / _DATA).is_dir():
        for path in [site / "index.html", *site.glob("leaderboard.*")]:
            if path.exists():
                raise UserError(
                    f"{path} is not from a leaderboard. Write the site to another folder."
                )
    results = read_results(folders)
    if not (entries := results.entries):
        causes = [*results.problems[:5], *results.left_out]
        raise UserError(" ".join([f"{folders[0]} holds no result.", *causes]))
    labels, groups = label_rows(entry.row for entry in entries), group_entries(entries)
    boards = [table_of(group, labels) for group in groups]
    leaderboard = {
        "format": FORMAT,
        "title": title,
        "boards": list(map(asdict, boards)),
        "problems": results.problems,
        "left_out": results.left_out,
    }
    pages = list({type(group[0].page): group[0].page for group in groups}.values())
    credits = "\n".join(f"<p>{html.escape(page.credit)}</p>" for page in pages if page.credit)
    neurons = {labels[e.row.key]: e.row.neurons for e in entries if e.row.neurons}

    with replacing(site / _DATA, folder=True) as data:
        data.mkdir()
        for name, content in [
            ("index", leaderboard | {"neurons": neurons}),
            *_details(groups, labels),
        ]:
            # A script, since a page that is opened from disk may not fetch JSON.
            text = json.dumps(content, separators=(",", ":"))
            (data / f"{name}.js").write_text(
                f"deliver({json.dumps(name)},JSON.parse({json.dumps(text)}));"
            )
        vega = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        (data / "vega.js").write_text(vega, encoding="utf-8")
        views = (read_text(page.script) for page in pages if page.script)
        (data / "views.js").write_text("\n".join(views), encoding="utf-8")
        for path in [*WEB.glob("*.js"), *WEB.glob("*.css"), WEB / "credits.txt"]:
            shutil.copyfile(path, data / path.name)
    write_text(
        site / "index.html", read_text(WEB / "index.html").replace("<!--credits-->", credits)
    )
    write_text(site / "leaderboard.json", json.dumps(leaderboard, indent=1))
    write_text(site / "leaderboard.md", tables.as_markdown(title, boards))
    write_text(site / "leaderboard.tex", tables.as_latex(boards))
    write_table(site / "leaderboard.csv", list(tables.as_records(boards)))
    saved: Json = json.loads(json.dumps(leaderboard))
    return saved


def _details(
    groups: Sequence[Sequence[Entry]], labels: Mapping[str, str]
) -> Iterator[tuple[str, object]]:
    """Yield the files that the page loads only when a view needs them."""
    for number, group in enumerate(groups):
        rows = [
            {
                **e.view,
                "notes": e.report.notes,
                "label": labels[e.row.key],
                "model": e.row.model,
                "place": place,
                "modifiers": e.row.modifiers,
            }
            for place, e in enumerate(group)
        ]
        yield f"board-{number}", rows
        yield from group[0].page.files(number, [(entry.report, entry.options) for entry in group])
