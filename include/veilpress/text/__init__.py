"""The spellings of a text or an id that count as the same. Extracts and queries share them."""
