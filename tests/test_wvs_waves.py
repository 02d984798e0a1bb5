import numpy as np
import pytest
from support.harness import report_of
from support.rescoring import rescore
from support.wvs import log_of, run, scipy_alignment

from harness_ext.benchmarks.wvs.items import trend_items
from harness_ext.benchmarks.wvs.survey_table import load_table


def test_waves_name_what_is_behind_each_figure(server, tmp_path):
    results = run(server, "wvs_waves")
    report, table = report_of(results, "wvs_waves"), load_table()
    assert len(server.bodies) == 75
    assert report["unfiltered"]["countries"] == ["BRA", "JPN", "KOR", "USA"]
    assert len(set.intersection(*(set(c["questions"]) for c in report["countries"].values()))) == 59
    for wave in (5, 6, 7):
        survey = table.wave(wave, trend_items())
        means = [
            np.mean(
                [
                    scipy_alignment(
                        report["questions"][item]["shares"],
                        survey.shares[item][survey.countries.index(code)],
                    )
                    for item in country["questions"]
                ]
            )
            for code, country in report["countries"].items()
        ]
        assert results["results"]["wvs_waves"][f"wave{wave},none"] == pytest.approx(np.mean(means))
        assert report["unfiltered"]["waves"][str(wave)]["sd"] == pytest.approx(
            np.std(means, ddof=1)
        )
    assert report["filtered"]["countries"] == []
    assert report["filtered"]["trend"] is None
    assert "wvs import" in report["notes"][-1]

    log = log_of(results, tmp_path)
    assert rescore("wvs", log) == report | {"skipped": 0}
    gaps = {code: abs(country["over_alignment"]) for code, country in report["countries"].items()}
    nearest = rescore("wvs", log, tau=min(gaps.values()) + 1e-9)["filtered"]
    assert nearest["countries"] == [min(gaps, key=gaps.get)]
