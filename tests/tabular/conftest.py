from tests.support.extracts import extract_folder  # noqa: F401
