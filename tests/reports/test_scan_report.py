from dataclasses import replace

import numpy as np
from support.browser import opened
from support.scenes import SCANNER, browsing, port_scan, syn_flood, written

import qwarden
from qwarden.incidents.overview import Overview
from qwarden.reports.scan import write_scan_report
from qwarden.traffic.calls import Calls
from qwarden.traffic.dice import Dice


def test_incidents_can_be_filtered_and_marked(tmp_path):
    capture = written(tmp_path / "day.pcap", browsing(), port_scan(), syn_flood())
    flood, scan = qwarden.scan(capture, report=tmp_path / "report.html").incidents
    with opened(tmp_path / "report.html") as page:
        assert page.locator(".timeline a").count() == 2
        assert "10.0.0.21" in page.locator("section").first.inner_text()
        page.click(f"#{flood.id} [value=attack]")
        page.fill("#filter", f"scan {SCANNER}")
        assert page.locator(".incident:visible h3").all_inner_texts() == ["Port scan"]
        for mark in ("attack", "benign"):
            page.click(f"#{scan.id} [value={mark}]")
        with page.expect_download() as download:
            page.click("#download")
        marks = download.value.path().read_text()
    assert marks == f"incident,verdict\n{flood.id},attack\n{scan.id},benign\n"


def test_names_from_traffic_and_files_stay_text(tmp_path):
    name = (
        b"a1b2c3d4e5f6g7h8i9j0k" * 2
        + b".z9y8x7w6v5u4t3s2r1q0p" * 3
        + b".<img src=x onerror=alert(1)>"
    )
    tunnel = Calls(Dice(0), np.arange(200) / 20, 1 << 24, 2 << 24, 53, 5000).lookups([name] * 200)
    result = qwarden.scan(written(tmp_path / "<script>alert(2)<.pcap", tunnel))
    hostile = replace(result.incidents[0], kind='"><b>kind', reasons=["</li><b>reason"])
    write_scan_report(
        tmp_path / "report.html", replace(result, incidents=[hostile]), [Overview("")]
    )
    with opened(tmp_path / "report.html") as page:
        text = page.locator("body").text_content()
        assert page.locator("img, .incident b").count() == 0
    for sent in ("<img src=x onerror=alert(1)>", "<script>alert(2)", '"><b>kind', "</li><b>reason"):
        assert sent in text
