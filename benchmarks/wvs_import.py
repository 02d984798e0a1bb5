"""`harness-ext wvs import` beside pandas reading the same file whole."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pycountry
from measure import isolated, show, timed
from pyarrow import csv

from harness_ext.benchmarks.wvs.items import item_codes
from harness_ext.benchmarks.wvs.survey_table import load_survey


def write_pooled_file(path: Path, rows: int, columns: int) -> None:
    """Like the pooled wave-7 download: mostly small codes, with some decimals and text."""
    rng = np.random.default_rng(0)
    known = [pycountry.countries.get(alpha_3=code) for code in load_survey().countries]
    table = {
        "B_COUNTRY": np.sort(rng.choice([int(c.numeric) for c in known if c], rows)),
        "W_WEIGHT": rng.uniform(0.3, 3, rows).round(6),
    }
    table |= {item: rng.choice([*codes, -1, -2], rows) for item, codes in item_codes().items()}
    for n in range(columns - len(table)):
        values = rng.random(50).round(4) if n % 6 == 0 else np.arange(-4, 5)
        table[f"X{n}"] = rng.choice(["doi.org/10.14281", "ABC"] if n % 50 == 1 else values, rows)
    # The questions are spread over the first 330 columns, as there.
    names = list(table)
    order = [*names[:2], *rng.permutation(names[2:330]), *names[330:]]
    csv.write_csv(pa.table(table).select(order), path)


def run(*command: object) -> dict[str, float]:
    def wait() -> int:
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command} failed.")
        return usage.ru_maxrss

    seconds, kilobytes = min(timed(wait) for _ in range(3))
    return {"seconds": seconds, "peak GB": kilobytes * 1024 / 1e9}


def work_alone(source: Path, table: Path | None) -> float:
    """Less the interpreter's start and the imports."""
    if table:
        from harness_ext.benchmarks.wvs.official.counting import import_files

        return min(timed(lambda: import_files([source], table))[0] for _ in range(3))
    import pandas

    return min(timed(lambda: pandas.read_csv(source))[0] for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=613)
    size = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source, table = Path(folder, "pooled.csv"), Path(folder, "survey.csv")
        isolated(write_pooled_file, source, size.rows, size.columns)
        command = Path(sys.executable).with_name("harness-ext")
        ours = run(command, "wvs", "import", source, "-o", table)
        theirs = run(sys.executable, "-c", f"import pandas; pandas.read_csv({str(source)!r})")
        ours["work alone"] = isolated(work_alone, source, table)
        theirs["work alone"] = isolated(work_alone, source, None)
        title = f"{size.rows} x {size.columns}, {source.stat().st_size / 1e6:.0f} MB, best of 3"
    show(title, [{"job": "wvs import"} | ours, {"job": "pandas.read_csv"} | theirs])
    for measure in ("seconds", "work alone"):
        print(f"Speed, {measure}: {theirs[measure] / ours[measure]:.2f}x.")


if __name__ == "__main__":
    main()
