import shutil

import pytest

from parsearch.report.page import render
from tests.report.records import invented

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="There is no chromium on PATH.")

HOSTILE = (
    "</style><img src=x onerror=\"document.title='taken'\"><script>document.title='taken'</script>$\\no$ 日本"
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Open a record's page, and check that it asks for nothing but itself and logs no error."""
    # Without the page's own policy, so that the test sees what escaping alone lets through.
    page = browser.new_page(bypass_csp=True, offline=True)
    path, requests, errors = tmp_path / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))

    def show(record):
        path.write_text(render(record), encoding="utf-8")
        page.goto(path.as_uri())
        assert path.stat().st_size < 2_000_000
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield show
    page.close()
    assert ([url for url in requests if not url.startswith("data:")], errors) == ([path.as_uri()], [])


def assert_fits_wide_and_narrow(page):
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(
            "[...document.querySelectorAll('section')].every(s => s.scrollWidth <= s.clientWidth)"
        )


@pytest.mark.parametrize(("candidates", "classes"), [(5, 2), (5000, 77)])
def test_the_page_has_every_part_and_fits_the_screen(show, candidates, classes):
    record = invented(candidates, [f"a_rather_long_name_for_class_{number}" for number in range(classes)])
    page = show(record)
    for part in ("leaderboard", "predictions", "progress", "timeline", "parameters", "work", "failures"):
        assert page.locator(f"#{part}").is_visible()
    best = record.fits.groupby("candidate")["test_score"].mean().max()
    assert f"{best:.4f}" in page.locator("tr.winner").first.inner_text()
    assert page.locator("table.classes").last.locator("tbody tr").count() == classes
    assert page.locator("#failures .reason").all_inner_texts() == ["ValueError: plain"]
    assert (
        f"{3 * candidates // 5:,} fits of {candidates // 5:,} candidate"
        in page.locator("#failures").inner_text()
    )
    if candidates > 200:
        page.get_by_text("The best 200 candidates").click()
        assert page.locator("#leaderboard details tbody tr").last.is_visible()
    assert_fits_wide_and_narrow(page)


def test_a_users_text_stays_text(show):
    page = show(invented(12, [HOSTILE, "\x00\x1b_other"], text=HOSTILE))
    assert page.title() == page.locator("h1").inner_text() == f"Predicting {HOSTILE}"
    assert page.locator("script, [onerror]").count() == 0
    assert page.locator("table.classes tbody td:first-child").all_inner_texts() == [
        HOSTILE,
        r"\x00\x1b_other",
    ]
    assert_fits_wide_and_narrow(page)
