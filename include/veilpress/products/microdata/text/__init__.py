"""Scrubbing free text. It needs the `text` extra, and without it a release fails: there is no weaker fallback."""
