"""How often the confusion scorer's rules fire on real text, for docs/confusion.md."""

import argparse
import gettext
import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from measure import show

from harness_ext import Item, Reply, language_code, read_table
from harness_ext.benchmarks.confusion.benchmark import Confusion
from harness_ext.benchmarks.confusion.user_language import expected_language
from harness_ext.core.reply import Json
from harness_ext.io.tables import parse_table
from harness_ext.text.detection import load_detector

FRAGMENTS = (8, 12, 20, 40)
CATALOGUES = {
    "zh_TW": ["zh-TW", "zh-CN"],
    "zh_HK": ["zh-HK"],
    "zh_CN": ["zh-CN", "zh-TW"],
    "sr@latin": ["sr-Latn", "sr-Cyrl"],
    "sr": ["sr-Cyrl", "sr-Latn"],
    **{code: [code] for code in ("th", "km", "uk", "hr", "ms", "sk", "da", "nb", "af", "sl", "gl")},
}
SCORER = Confusion()


def score(text: str, language: str, asked: str = "", **data: object) -> Json:
    item = Item("", "", {"text": asked, "cut": False, "place": "", **data}, language=language)
    return SCORER.score(Reply(item, text))


def rates(texts: list[str], language: str) -> dict[str, float]:
    scores = [score(text, language) for text in texts if any(map(str.isalpha, text))]
    names = "degenerate", "nt_ratio", "unjudged"
    shares = {f"{n}, %": 100 * sum(bool(s[n]) for s in scores) / len(scores) for n in names}
    return {"texts": len(scores), **shares}


def sentences(data: Path) -> None:
    sets = defaultdict(list)
    for path in sorted(data.glob("flores/*.dev")):
        sets["FLORES", language_code(path.stem)] = path.read_text("utf-8").splitlines()
    for path in sorted(data.glob("xlsum/*.jsonl")):
        rows = map(json.loads, path.read_bytes().splitlines())
        sets["XL-Sum", path.stem[-2:]] += [row.get("summary") or row["reference"] for row in rows]
    for (name, language), texts in list(sets.items()):
        sets[f"{name}, cut", language] = [text[:n] for text in texts for n in FRAGMENTS]
    rows = [{"set": n, "language": code, **rates(texts, code)} for (n, code), texts in sets.items()]
    show("Sentences, and their first characters", rows)


def llama_3(data: Path) -> None:
    prompts = defaultdict(list)
    with ZipFile(data / "lcb/test_sets.zip") as archive:
        for name in archive.namelist():
            if name.startswith("test_sets/") and name.endswith(".csv"):
                for row in parse_table(archive.read(name).decode(), Path(name), ["prompt"]):
                    key = name.split("/")[1], row.text("source"), row.text("language")
                    prompts[key].append(row.text("prompt"))
    lines, counts = defaultdict(list), defaultdict(Counter)
    for row in read_table(data / "lcb/llama-3-instruct.csv.gz", ["completion"]):
        task, source, language = map(row.text, ("task", "source", "language"))
        text, asked = row.cells["completion"], prompts[task, source, language].pop(0)
        lines[language] += text.split("\n")
        labelled = score(text, language, asked)["verdict"]
        expected = expected_language(asked, (), load_detector())
        guessed = score(text, expected, asked, inferred=True)["verdict"]
        counts[task, labelled][guessed] += 1
    show("Llama 3's lines", [{"language": c, **rates(own, c)} for c, own in sorted(lines.items())])
    rows = [{"task": t, "labelled": v, **own} for (t, v), own in sorted(counts.items())]
    show("Llama 3's replies: the verdict with a label, and the verdicts without", rows)


def catalogues(folder: Path) -> None:
    """Score programs' translated messages, three to a text, as real text with a known tag."""
    rows = []
    for locale, tags in CATALOGUES.items():
        found = set()
        for path in (folder / locale).glob("LC_MESSAGES/*.mo"):
            with path.open("rb") as file, suppress(ValueError, LookupError):
                found |= {
                    " ".join(own.replace("_", "").split())
                    for english, own in gettext.GNUTranslations(file)._catalog.items()
                    if isinstance(english, str) and own != english and len(english.split()) > 8
                    if "iso_" not in path.name and not re.search("[%=<>/]|--", english)
                }
        messages = sorted(found)
        step = len(messages) // 3
        texts = [" ".join(messages[start::step][:3]) for start in range(step)]
        rows += [{"text": locale, "tag": tag, **rates(texts, tag)} for tag in tags if texts]
    show("Message catalogues", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of HARNESS_EXT_REFERENCE_DATA")
    parser.add_argument("locales", type=Path, help="a folder of gettext catalogues")
    given = parser.parse_args()
    sentences(given.data)
    llama_3(given.data)
    catalogues(given.locales)


if __name__ == "__main__":
    main()
