from html.parser import HTMLParser

from ledger.text import markup


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_text_stays_text_at_any_depth():
    hostile = "<script>alert(1)</script>"
    page = Page(markup.nested({hostile: [{hostile: [hostile]}], "more": hostile + "\u202e"}))
    assert page.tags == {"table", "thead", "tbody", "tr", "th", "td"}
    assert page.text == f"{hostile * 3}more{hostile}\\u202e"


def test_two_prices_make_no_formula():
    assert markup.paragraph("$4 or $7") == "<p><span>$</span>4 or <span>$</span>7</p>"


def test_a_long_list_says_what_it_leaves_out():
    assert Page(markup.nested(list(range(80)))).text.endswith("4849and 30 more")
