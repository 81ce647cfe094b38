"""The requests behind `veilpress query`. They hold typed expressions, and no SQL."""
