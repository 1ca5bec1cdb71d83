"""The page in headless Chromium, against `bayesift serve` on loopback."""

from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from browser import CHROMIUM
from playwright.sync_api import expect, sync_playwright
from served import MARKUP, patients, server

from bayesift import NaiveBayes, read_table

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
expect.set_options(timeout=30_000)
FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-2"
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def visit():
    """Opens an address, and afterwards checks for errors and for requests to other hosts."""

    @contextmanager
    def visiting(address, width=1200):
        page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
        own = address.partition("#")[0]
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: own in r.url or faults.append(r.url))
        page.goto(address)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (faults, page.locator("img").count()) == ([], 0)
        page.close()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[LOOPBACK_ONLY])
        yield visiting
        browser.close()


@pytest.fixture(scope="module")
def address(model_file):
    with server(model_file, "--token", "a+b/c") as running:
        yield running.address
    assert running.log.splitlines()[1:] == ["Press Ctrl-C to stop."]


@pytest.mark.parametrize("width", [1200, 320])
def test_a_case_by_keyboard(visit, address, width):
    with visit(address, width) as page:
        expect(page.locator("h1:visible")).to_have_text("Predict 诊断")
        for text in "70", "8.5":
            page.keyboard.press("Tab")
            page.keyboard.type(text)
        page.keyboard.press("Enter")
        expect(page.locator(".verdict")).to_have_text("糖尿病")
        expect(page.locator("#answer .bars").last).to_contain_text("血糖 8.5")
        page.get_by_label(MARKUP).select_option(MARKUP)
        for value, words in ("6.2", "Unsure"), ("150", "Unknown"):
            page.get_by_label("年龄").fill("52")
            page.get_by_label("血糖").fill(value)
            page.get_by_label("血糖").press("Enter")
            expect(page.locator(".verdict")).to_contain_text(words)


def test_a_mistake_shows_beside_its_field_and_loses_nothing(visit, address):
    with visit(address) as page:
        page.get_by_label("年龄").fill("61")
        page.get_by_label("血糖").fill(MARKUP)
        page.get_by_role("button", name="Classify").click()
        expect(page.locator("#field-1-error")).to_contain_text(MARKUP)
        expect(page.get_by_label("血糖")).to_be_focused()
        expect(page.get_by_label("年龄")).to_have_value("61")


def test_a_file_gives_a_preview_drift_and_downloads(visit, address, tmp_path):
    new = patients(300, seed=2).with_columns(
        pl.col("年龄") + 20, (MARKUP + pl.col("patient_id")).alias("patient_id")
    )
    new.drop("血糖").write_csv(tmp_path / "short.csv")
    new.write_excel(tmp_path / "新.xlsx")
    with visit(address, 360) as page:
        page.locator("#file").set_input_files(tmp_path / "short.csv")
        expect(page.locator("#file-error")).to_contain_text("lacks the column '血糖'")
        page.locator("#file").set_input_files(tmp_path / "新.xlsx")
        expect(page.get_by_role("region", name="Drift")).to_contain_text("年龄")
        expect(page.get_by_role("region", name="Answers")).to_contain_text(MARKUP)
        for ending in "xlsx", "CSV":
            with page.expect_download() as download:
                page.get_by_role("button", name=f"Download as {ending}").click()
            download.value.save_as(saved := tmp_path / f"answers.{ending}")
            assert read_table(saved).select("patient_id", "p_健康").height == 300


def test_the_page_asks_for_the_token_and_takes_a_dropped_file(visit, address):
    with visit(address.partition("#")[0]) as page:
        page.get_by_label("Token").fill("a+b/c")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_be_visible()
        dropped = page.evaluate_handle(
            "text => { const d = new DataTransfer(); d.items.add(new File([text], 'a.csv')); "
            "return d }",
            patients(7).write_csv(),
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        expect(page.locator("#preview")).to_contain_text("7 cases classified")


def test_a_wide_model_has_the_file_first(visit, tmp_path):
    wide = patients().with_columns(
        (pl.col("血糖") * at % 7).alias(f"g{at}") for at in range(1, 201)
    )
    NaiveBayes().fit(wide.drop("patient_id"), "诊断").save(tmp_path / "wide.bayes")
    with server(tmp_path / "wide.bayes") as running, visit(running.address) as page:
        expect(page.locator("#record")).to_contain_text("Not known")
        expect(page.locator("h2").first).to_have_text("A file of cases")
        expect(page.locator("#field-0")).to_be_hidden()


def test_a_scorecard_shows_its_points(visit):
    with server(FIXTURES / "scorecard.bayes") as running, visit(running.address) as page:
        page.get_by_role("button", name="Classify").click()
        expect(page.locator("#answer")).to_contain_text("Score:")


def test_a_model_of_one_class_tells_like_from_unlike(visit, shell):
    patients().select("年龄", "血糖").write_csv("known.csv")
    assert shell("fit known.csv --one-class --model naive -o one.bayes").status == 0
    with server("one.bayes") as running, visit(running.address) as page:
        for value, words in ("50", "is like the training"), ("140", "Unknown"):
            page.get_by_label("年龄").fill(value)
            page.keyboard.press("Enter")
            expect(page.locator("#answer")).to_contain_text(words)
        expect(page.locator("#answer")).not_to_contain_text("Probabilities")
