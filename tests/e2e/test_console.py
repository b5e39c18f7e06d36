"""The console, in Chromium. `make test-console` installs what this needs."""

import json
import shutil
from urllib.parse import quote

import pytest
from harness import sequence

playwright = pytest.importorskip("playwright.sync_api", reason="run `make test-console`")
expect = playwright.expect

MARKUP = "<img src=x onerror=alert(1)>"
ENDLESS = sequence(2**40)


@pytest.fixture
def page():
    faults = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        expect.set_options(timeout=30_000)
        yield page
        assert page.locator("img").count() == 0
    assert not faults


def run(page, plan, button="#run"):
    page.fill("#plan", plan if isinstance(plan, str) else json.dumps(plan, indent=1))
    page.click(button)
    expect(page.locator("#stop")).to_be_hidden()


def test_markup_stays_text(start_server, page):
    server = start_server()
    columns = {MARKUP: [MARKUP, "b"], "n": [2**63 - 1, 2]}
    server.put(f"/tables/{quote(MARKUP)}", {"from": {"columns": columns}}).ok()
    page.goto(server.url)
    page.get_by_text("Show rows").click()
    expect(page.locator("td")).to_have_text([MARKUP, str(2**63 - 1), "b", "2"])
    for part in ("summary", "th"):
        expect(page.locator(part).first).to_contain_text(MARKUP)

    plan = {"from": MARKUP, "steps": [{"aggregate": ["count(*) as c"], "by": [f'"{MARKUP}"']}]}
    run(page, plan)
    expect(page.locator("svg rect")).to_have_count(2)
    run(page, plan, "#explain")
    expect(page.locator("#output pre")).to_contain_text(MARKUP)
    run(page, {"from": f"{MARKUP} and more"})
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)


def test_errors_are_marked_in_place(server, page):
    page.goto(server.url)
    source = {"columns": {"x": [1]}}
    run(page, {"from": source, "steps": [{"select": ["x", "'😀\"' || nothing || 'a'"]}]})
    expect(page.locator("mark")).to_have_text("nothing")
    run(page, '{\n"from": ?}')
    expect(page.locator("mark")).to_have_text("?")


def test_histograms_and_long_results(server, page):
    page.goto(server.url)
    histogram = {"histogram": "x", "bins": 4, "range": [0, 4]}
    run(page, {"from": {"columns": {"x": [1, 1, 3, 9]}}, "steps": [histogram]})
    bars = ["0 to 1: 0", "1 to 2: 2", "2 to 3: 0", "3 to 4: 1"]
    expect(page.locator("svg rect title")).to_have_text(bars)
    rows = {"columns": {"x": list(range(60))}}
    run(page, {"from": rows, "steps": [{"histogram": "x", "bins": 1000, "range": [1e9, 1e9 + 8]}]})
    expect(page.locator("svg rect")).to_have_count(1000)
    expect(page.locator("svg")).to_contain_text("1000000002")
    run(
        page, {"from": rows, "steps": [{"aggregate": ["count(*)"], "by": ["x"]}, {"select": ["*"]}]}
    )
    expect(page.locator("svg rect")).to_have_count(60)
    run(page, {"from": {"columns": {"x": ENDLESS}}})
    expect(page.locator("td")).to_have_count(1000)


def test_an_ambiguous_file_can_be_settled(start_server, page, tmp_path):
    page.goto(start_server().url)
    (tmp_path / "t.csv").write_text("day,n\n" + "01/02/2024,1\n" * 50 + "03/04/2024,#DIV/0!\n")
    page.set_input_files("#file", tmp_path / "t.csv")
    expect(page.get_by_role("alert")).to_contain_text("date_format")
    page.get_by_label("CSV parameters").fill("?date_format=%d/%m/%Y")
    page.get_by_role("button", name="Upload again").click()
    expect(page.locator("#output")).to_contain_text("#DIV/0!")
    page.get_by_text("Show rows").click()
    expect(page.locator("td").first).to_have_text("2024-02-01")


def test_token_upload_and_cancelling(start_server, page, tmp_path):
    page.goto(start_server(env={"SLUICE_TOKEN": "secret"}).url)
    page.fill("#token", "secret")
    page.press("#token", "Enter")
    (tmp_path / "mine.csv").write_text("a,b\n1,x\n")
    page.set_input_files("#file", tmp_path / "mine.csv")
    expect(page.locator("summary")).to_contain_text("mine")

    plan = {"from": {"columns": {"x": ENDLESS}}, "steps": [{"aggregate": ["sum(sin(x))"]}]}
    page.fill("#plan", json.dumps(plan | {"options": {"id": MARKUP}}))
    page.click("#run")
    for part in ("#queue", "#memory"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
