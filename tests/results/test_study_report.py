from tests.support.study import Buyers


def test_the_page_names_the_winner_draws_the_findings_and_has_every_variants_text(project, visit):
    run, _ = Buyers(project).study("--approved --repeat 2", n=14)
    page = visit(run, viewport={"width": 390, "height": 800})
    assert page.locator(".outcome").inner_text().startswith('Winner: pitch "good", price 4, where 100% said yes.')
    dots = [dot.bounding_box()["x"] for dot in page.locator("#variants circle").all()]
    assert len(dots) == 4 and dots[0] > dots[1] > dots[2] == dots[3]
    cheap, dear = (dot.bounding_box() for dot in page.locator(".curve circle").all())
    band = page.locator(".curve polygon").bounding_box()
    assert cheap["x"] < dear["x"] and band["y"] < cheap["y"] < dear["y"] < band["y"] + band["height"]
    assert "0 of 14 cards changed" in page.locator("#repeats").inner_text()
    page.get_by_role("link", name='pitch "good", price 9').first.click()
    assert page.get_by_text("Good <b>coffee</b> for 9 euros.").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
