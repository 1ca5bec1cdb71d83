import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from browser import CHROMIUM, chromium, measured
from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from tables import mixed, numbers

import bayesift as bs
from bayesift.cli import main
from bayesift.errors import collecting_notices
from bayesift.recipes.catalogue import MODELS
from bayesift.report import opening
from bayesift.report.page import write_sections
from bayesift.report.plots.columns import _ranges
from bayesift.report.study import Study
from bayesift.report.tables import worst_rows
from bayesift.text import Table
from bayesift.validation.origin import Origin

MARKUP = '<script>a</script>"&'
CLASSES = ["红葡萄酒", "_$x^$", "</svg><img src=a>"]
COLUMNS = ["酒精度", r"$\frac$ \$", MARKUP, "a\x00\x1bb", "{{ 7 * 7 }}"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.source = path, path.read_text(encoding="utf-8")
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(self.source)
        self.text = " ".join(self.texts)
        self.headings = re.findall("<h2.*>(.*)</h2>", self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if data.strip() and self.tags[-1] != "style":
            self.texts.append(data.strip())

    def last_table(self):
        rows = re.findall("<tr>(<td.*)</tr>", self.source.rpartition("<table>")[2])
        return [re.findall("<td.*?>(.*?)</td>", row) for row in rows]


def report(result, folder, **options):
    bs.write_report(result, folder / "report.html", **options)
    return Page(folder / "report.html")


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    result = bs.compare(["naive", "lda", "pca-naive"], *load_wine(return_X_y=True, as_frame=True))
    return result, report(result, tmp_path_factory.mktemp("wine"))


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    table, labels = mixed()
    table = table.with_columns(pl.col("colour").replace({"red": "红 <b>$", "blue": "$$"}))
    table.columns = COLUMNS
    labels = np.array(CLASSES)[np.unique(labels, return_inverse=True)[1]]
    result = bs.compare({MARKUP: "pca-naive"}, table, labels).best
    identifiers = pl.DataFrame({MARKUP: [f"<i>{row}" for row in range(len(table))]})
    origin = Origin(f"/private/{MARKUP[:8]}.csv", MARKUP, (MARKUP,), None, identifiers)
    return report(
        replace(result, origin=origin), tmp_path_factory.mktemp("names"), identifiers=True
    )


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    X, y = numbers(520, 1000, 26)
    result = bs.evaluate("naive", X, np.array([f"Variety number {k}" for k in y]), cv=2)
    return report(result, tmp_path_factory.mktemp("crowded"))


def test_the_answer_comes_first_and_every_chapter_follows(wine):
    result, page = wine
    start = page.text.partition("Data and checks")[0]
    assert f"Of 3 models, {result.best.name} ranks first" in start
    assert f"right class for {result.best.accuracy:.1%}" in start
    assert "always answering “1” would be right for 39.9%" in start
    assert result.verdict() in start
    assert page.headings == [
        "Data and checks",
        "Model comparison",
        "Confusion matrix",
        "ROC and precision-recall",
        "Calibration",
        "How the classes differ",
        "Principal components",
        "Importance and effects",
        "Worst-classified rows",
        "Methods",
    ]
    assert page.tags.count("svg") == len(
        set(bs.plots.__all__) - {"effects", "decision_curve", "panel_sizes", "spectra", "subgroups"}
    )
    assert f"bayesift {bs.__version__}" in page.text
    assert "with seed 0" in page.text
    assert page.path.stat().st_size < 3e6


def test_the_page_refers_to_nothing_outside_itself(wine):
    page = wine[1]
    links = [value for name, value in page.attributes if name in ("src", "href", "xlink:href")]
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in links if not link.startswith("data:")} <= set(ids)
    assert not re.search(r"https?:|@import|<script|url\([^#]", page.source)


def test_users_text_stays_text(odd_names):
    assert not {"script", "img", "i"} & set(odd_names.tags)
    drawn = set()
    for svg in re.findall("<svg.*?</svg>", odd_names.source, re.S):
        drawn |= {node.text for node in ElementTree.fromstring(svg.replace("xlink:", "")).iter()}
    assert {*CLASSES, *COLUMNS[:3], r"a\x00\x1bb", "{{ 7 * 7 }}", "红 <b>$", "$$"} <= drawn
    assert f"Predicting {MARKUP}" in odd_names.texts
    assert "private" not in odd_names.source


def test_the_worst_rows_are_named_but_not_copied(tmp_path):
    X, y = numbers()
    X[:, 0] += 20 * y + 1000
    y[41] = (y[41] + 1) % 3
    origin = Origin(identifiers=pl.DataFrame({"id": np.arange(150) + 700}), files=("table.csv",))
    result = replace(bs.evaluate("lda", X, y), origin=origin)
    assert report(result, tmp_path).last_table()[0][:2] == ["42", str(y[41])]
    page = report(result, tmp_path, identifiers=True)
    assert page.last_table()[0][:4] == ["42", "741", str(y[41]), str((y[41] - 1) % 3)]
    assert len(page.last_table()) == 10
    assert f"{X[41, 0]:.2f}" not in page.text.replace(",", "")


@pytest.mark.parametrize("unlabelled", [0, 3])
def test_a_file_is_numbered_from_one_and_a_frame_from_zero(unlabelled, tmp_path):
    X, y = numbers(classes=2)
    X[:, 0] += 20 * y
    y[41] = 1 - y[41]
    table = pl.DataFrame(X).with_columns(y=pl.Series(y).scatter(np.arange(unlabelled), None))
    table.write_csv(path := tmp_path / "table.csv")
    for given, number in (table, "41"), (path, "42"):
        with collecting_notices():
            result = bs.evaluate("lda", given, "y")
        assert worst_rows(Study(result), False)[1].rows[0][0] == number


def test_the_page_names_nobody_unless_asked(tmp_path):
    X, y = numbers(200, classes=2)
    table = pl.DataFrame(X).with_columns(
        email=pl.Series([f"p{row}@example.org" for row in range(200)]), y=y
    )
    path = tmp_path / "t.csv"
    path.write_text("Checked by Ann O'Neil\n" + table.write_csv())
    with pytest.warns(bs.Notice):
        result = bs.evaluate("lda", path, "y")
    page = report(result, tmp_path)
    assert not re.search(f"@example|Neil|{re.escape(str(tmp_path))}", page.source)
    assert "'email'" in page.text
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", str(path), "--target", "y", "--report", str(page.path), "--identifiers"])
    asked = Page(page.path)
    assert asked.text.count("@example") == 10
    assert "Ann O'Neil" in asked.text


def rare(shift, copies=1, rows=10_000):
    random = np.random.default_rng(0)
    y = random.random(rows) < 0.01
    X = random.normal(size=(rows, 3)) + shift * y[:, None]
    return np.tile(X, copies), np.where(y, "fraud", "legit")


def opening_of(result):
    study = Study.of(result)
    return " ".join([opening.answer(study).text, *opening.main_points(study).items])


def test_for_a_rare_class_the_page_opens_with_what_is_found(tmp_path):
    X, y = rare(0.9)
    result = bs.evaluate("lda", X, y)
    top = np.argsort(-result.ranking[:, 0])[:500]
    found = (y[top] == "fraud").sum() / (y == "fraud").sum()
    page = report(result, tmp_path)
    assert f"finds {found:.1%} of the “fraud” rows among the 5%" in page.text
    assert "always answering" not in page.text
    assert "agree with what came true" in page.text
    assert "0.3% to 1%" in page.texts
    assert "too high in places" in opening_of(bs.evaluate("naive", *rare(0.9, copies=3)))
    assert "no clear sign" in opening_of(bs.evaluate("lda", *rare(0)))
    assert "too few" in opening_of(bs.evaluate("lda", *rare(2, rows=1000)))


def test_the_page_describes_the_decisions_asked_for():
    X, y = rare(0.9)
    result = bs.evaluate("lda", X, y, costs={("fraud", "legit"): 100})
    assert f"finds {result.statistics.sensitivity:.1%} of the “fraud”" in opening_of(result)
    assert f"mean cost of {result.mean_cost:.3g}" in opening_of(result)
    weighted = opening_of(bs.evaluate("lda", X, y, priors="equal"))
    assert "at the given priors" in weighted
    assert "close to its accuracy" in weighted


def test_a_model_of_noise_is_not_praised(tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(90, 300)), np.arange(90) % 3
    result = bs.evaluate("naive", X, y, permutations=9)
    start = report(result, tmp_path).text.partition("Data and checks")[0]
    assert re.search("no better than always|could be luck", start)
    assert "overconfident" in start
    assert result.findings[0].sections()[0] in start
    clouds = [line.get_xydata() for line in bs.plots.class_map(result).axes[0].lines]
    apart = np.ptp([cloud.mean(axis=0) for cloud in clouds], axis=0)
    assert (apart < 1.5 * np.concatenate(clouds).std(axis=0)).all()


@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_read_through_its_scores(name):
    table, labels = mixed(90)
    result = bs.evaluate(name, table, labels, cv=2)
    shown = {tick.get_text() for tick in bs.plots.importance(result).axes[0].get_yticklabels()}
    assert shown == {axes.get_title("left") for axes in bs.plots.effects(result).axes}
    assert shown == set(table.columns)
    assert bs.plots.nomogram(result).get_label()


def awkward():
    (X, y), (table, labels) = numbers(), mixed()
    return {
        "categories": (("naive", table["colour", "flag"], labels), {}),
        "constant": (("pca-naive", np.ones((30, 2)), y[:30]), {}),
        "one component": (("pca-naive", X[:, :1], y > 0), {}),
        "empty column": (("rda", np.c_[X, np.full(150, np.nan)], y), {"sample_weight": y}),
        "new class": (("lda", X[y > 0], y[y > 0]), {"test": (X, y)}),
        "one test row": (("lda", X, y), {"test": (X[:1], y[:1])}),
        "groups": (("lda", table, labels), {"groups": np.arange(150) // 5, "repeats": 2}),
    }


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", awkward())
def test_awkward_tables_get_a_page(case, tmp_path):
    arguments, options = awkward()[case]
    result = bs.evaluate(*arguments, **options)
    page = report(result, tmp_path)
    assert f"{result.accuracy:.1%}" in page.texts
    assert not re.search(r"\b(nan|inf)\b", page.text)


def test_other_classifiers_get_the_chapters_that_need_no_model(tmp_path):
    result = bs.evaluate(LogisticRegression(), *numbers(), cv=3)
    assert report(result, tmp_path).tags.count("svg") == 4
    with pytest.raises(bs.InputError, match="not one of bayesift's"):
        bs.plots.nomogram(result)
    page = report(bs.evaluate(RidgeClassifier(), *numbers(), cv=3), tmp_path)
    assert "Calibration" not in page.headings
    assert all(true != predicted for _, true, predicted in page.last_table())


def test_the_page_does_not_grow_with_the_rows(tmp_path, crowded):
    small, large = (
        len(report(bs.evaluate("lda", *numbers(rows, 2, 2), cv=2), tmp_path).source)
        for rows in (20_000, 400_000)
    )
    assert large < 1.1 * small
    assert len(crowded.source) < 1e6


def test_a_sample_keeps_a_rare_class_and_its_true_precision():
    from sklearn.metrics import average_precision_score

    X, y = numbers(300_000, 2, 2)
    kept = np.flatnonzero((y == 0) | (np.arange(len(y)) < 3000))
    result = bs.evaluate("qda", X[kept], y[kept], cv=2)
    figure = bs.plots.precision_recall(result)
    drawn = float(re.search(r"\((.*)\)", figure.legends[0].get_texts()[0].get_text())[1])
    exact = average_precision_score(y[kept], result.probabilities[:, 1])
    assert drawn == pytest.approx(exact, abs=0.02)
    assert "sample" in figure.get_label()


def test_the_confusion_plot_has_predictions_in_rows():
    result = bs.evaluate(bs.NaiveBayes(priors=[0.9, 0.05, 0.05]), *numbers())
    cells = {t.get_position(): int(t.get_text()) for t in bs.plots.confusion(result).axes[0].texts}
    assert cells == {(true, said): n for (said, true), n in np.ndenumerate(result.confusion)}


def test_the_calibration_plot_agrees_with_scikit_learn():
    from sklearn.calibration import calibration_curve

    X, y = numbers(600, classes=2)
    result = bs.evaluate("naive", X, y, positive=0)
    seen, stated = calibration_curve(y == 0, result.probabilities[:, 0], n_bins=10)
    dots = bs.plots.calibration(result).axes[0].collections[-1].get_offsets()
    np.testing.assert_allclose(dots, np.c_[stated, seen])


@pytest.mark.parametrize("model", [bs.NaiveBayes, bs.LinearDiscriminant])
def test_reading_the_nomogram_gives_the_models_probability(model):
    table, labels = mixed(300, 2, missing=0)
    table = table["a", "b", "colour"]
    figure = bs.plots.nomogram(bs.evaluate(model(), table, labels))
    scales, total = figure.axes
    row, points = {}, 0.0
    for at, tick in enumerate(scales.get_yticklabels()):
        marks = [t for t in scales.texts if round(t.get_position()[1]) == at]
        mark = min((t for t in marks if "(" not in t.get_text()), key=lambda t: t.get_position()[0])
        name, value = tick.get_text(), mark.get_text()
        row[name], points = (
            value if name == "colour" else float(value),
            points + mark.get_position()[0],
        )
    even = next(t for t in total.texts if t.get_text() == "50%").get_position()[0]
    second, first = model().fit(table, labels).predict_log_proba(pl.DataFrame(row))[0]
    assert points - even == pytest.approx(first - second)
    assert "add up exactly" in figure.get_label()


def test_plots_leave_matplotlibs_settings_alone(wine, tmp_path):
    theirs = {"text.parse_math": False, "font.size": 30, "axes.spines.top": True}
    with matplotlib.rc_context(theirs):
        figure = bs.plots.densities(wine[0], ["proline"])
        assert {key: matplotlib.rcParams[key] for key in theirs} == theirs
    assert figure.canvas.manager is None
    assert [axes.get_title("left") for axes in figure.axes] == ["proline"]
    figure.savefig(tmp_path / "densities.png")
    assert (tmp_path / "densities.png").read_bytes().startswith(b"\x89PNG")


def test_mistakes_name_their_remedy(wine, tmp_path):
    lda = wine[0]["lda"]
    for call, message in (
        (lambda: bs.write_report(bs.NaiveBayes(), tmp_path / "a.html"), "result of bayesift.eval"),
        (lambda: bs.write_report(lda, tmp_path / "absent" / "a.html"), "folder exists"),
        (lambda: bs.plots.densities(lda, ["prolin"]), "Did you mean 'proline'"),
        (lambda: bs.plots.nomogram(lda, [0, 5]), "two of '0', '1', '2'"),
        (lambda: bs.plots.scree(lda), "PCANaiveBayes"),
        (lambda: bs.plots.comparison(lda), "bayesift.compare"),
    ):
        with pytest.raises(bs.InputError, match=message):
            call()


def test_sections_and_figures_make_a_page_and_a_failure_keeps_the_old_one(tmp_path):
    figure = Figure()
    figure.subplots().set_title("图")
    figure.set_label("A <caption>")
    write_sections("Title", ["a < b", Table("T", ["x"], [["&"]]), figure], tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert {"Title", "a < b", "&", "图", "A <caption>"} <= set(page.texts)
    figure.suptitle(r"$\frac$")
    with pytest.raises(ValueError, match="frac"):
        write_sections("Other", [figure], page.path)
    assert Page(page.path).source == page.source
    assert list(tmp_path.iterdir()) == [page.path]


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the path")
def test_chromium_shows_every_label_clear_of_the_others(wine, odd_names, crowded):
    for page, name in (wine[1], "proline"), (crowded, "Variety number 25"), (odd_names, "红葡萄酒"):
        found = measured(page.path)
        assert name in found.pop("drawn")
        assert found == {"collisions": [], "outside": [], "requests": [], "scrolling": 0}
    printed = wine[1].path.with_suffix(".pdf")
    chromium(wine[1].path, f"--print-to-pdf={printed}")
    assert 4 <= len(re.findall(rb"/Type /Page\b", printed.read_bytes())) <= 12


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([0] * 50 + [1] * 30 + [73], ["0", "1", "over 1"]),
        ([-8] + [2] * 20 + [3] + [5] * 20, ["under 2", "2", "2 to 5", "5"]),
        (
            [0] * 60 + list(range(101, 141)),
            ["0", "0 to 110", "110 to 120", "120 to 130", "from 130"],
        ),
    ],
)
def test_no_range_shows_the_value_of_a_lone_row(values, names):
    values = np.array(values, float)
    codes, found = _ranges(values, values == values)
    assert found == names
    assert set(codes) == set(range(len(names)))
