"""The requests of `kind: model`, and the public functions that they carry."""
