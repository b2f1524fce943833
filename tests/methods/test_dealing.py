from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.contracts.definitions.profile import Dimension, Profile, Value
from ledger.methods.dealing import MAX_SEED, deal, quotas
from tests.contracts.javascript import node_process

PROFILE = Profile(
    1,
    "Tea",
    "Adults",
    (Dimension("home", (Value("town", 0.5, "Walks", {"km": (0, 3)}), Value("farm", 0.5, None, {"km": (5, 40)}))),),
    {"spend": (0.5, 9), "one": (1, 1), "wide": (0, 2**31)},
    {"drink": ("tea", "coffee", "water")},
)

# The method, stated a second time for this one profile, in the language that defined it.
IN_JAVASCRIPT = """(n, seed) => {
  let block = 0, words = [];
  const word = () => {
    if (!words.length) {
      const hash = require("node:crypto").createHash("sha256").update(`${seed}:${block++}`).digest();
      words = [0, 1, 2, 3, 4, 5, 6, 7].map((i) => hash.readUInt32BE(4 * i));
    }
    return words.shift();
  };
  const below = (k) => { for (;;) { const w = word(); if (w < 2 ** 32 - (2 ** 32 % k)) return w % k; } };
  const farm = Array.from({ length: n }, (_, i) => i >= Math.ceil(n / 2));
  for (let i = n - 1; i > 0; i--) { const j = below(i + 1); [farm[i], farm[j]] = [farm[j], farm[i]]; }
  return farm.map((far, i) => ({
    id: "B" + String(i + 1).padStart(Math.max(3, String(n).length), "0"),
    home: far ? "farm" : "town", home_note: far ? "" : "Walks", km: far ? 5 + below(36) : below(4),
    spend: Math.round((0.5 + (word() / 2 ** 32) * 8.5) * 100) / 100, one: 1 + below(1), wide: below(2 ** 31 + 1),
    drink: ["tea", "coffee", "water"][below(3)],
  }));
}"""


def dimension(*shares):
    return Dimension("d", tuple(Value(f"v{i}", share, None, {}) for i, share in enumerate(shares)))


def test_the_cards_of_a_seed_never_change():
    assert [tuple(card.values()) for card in deal(PROFILE, "B", 3, 7)] == [
        ("B001", "town", "Walks", 3, 3.01, 1, 1559952379, "coffee"),
        ("B002", "town", "Walks", 2, 0.7, 1, 516411886, "water"),
        ("B003", "farm", "", 31, 5.41, 1, 287060127, "tea"),
    ]


def test_javascript_deals_the_same_cards_with_their_fields_in_the_same_order():
    with node_process() as node:
        for n, seed in [(1, 0), (3, 7), (31, MAX_SEED), (1000, 12345)]:
            theirs = node(IN_JAVASCRIPT, n, seed)
            assert [list(card.items()) for card in deal(PROFILE, "B", n, seed)] == [list(c.items()) for c in theirs]


def test_the_largest_remainder_rounds_up_and_the_earlier_value_wins_a_tie():
    assert quotas(dimension(0.14, 0.27, 0.59), 10) == [1, 3, 6]
    assert quotas(dimension(0.25, 0.25, 0.25, 0.25), 6) == [2, 2, 1, 1]


@settings(max_examples=60)
@given(
    st.lists(st.integers(1, 100), min_size=1, max_size=50),
    st.sampled_from([1, 1 - 9e-7, 1 + 9e-7]),
    st.integers(1, 1000),
    st.integers(0, MAX_SEED),
)
def test_each_value_is_dealt_its_share_to_within_one_card_whatever_the_seed(weights, total, n, seed):
    shares = dimension(*(weight / sum(weights) * total for weight in weights))
    dealt = Counter(card["d"] for card in deal(Profile(1, "Tea", "Adults", (shares,)), "B", n, seed))
    assert [dealt[value.value] for value in shares.values] == quotas(shares, n)
    assert all(abs(dealt[value.value] - value.share * n) <= 1 for value in shares.values)
    assert dealt.total() == n
