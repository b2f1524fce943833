"""Tables of people, items and units, as people save them."""
