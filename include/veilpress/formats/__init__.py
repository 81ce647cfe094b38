"""The signed documents of a public store, which the publisher writes and a consumer checks. None does I/O."""
