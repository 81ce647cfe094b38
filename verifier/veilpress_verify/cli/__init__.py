"""The `veilpress-verify` command."""

from importlib.metadata import version

from veilpress_verify.cli.running import CommandLine

_NAME = "veilpress-verify"
_COMMANDS = {"verify": "check a public store's signatures and hashes", "fetch": "print a verified table"}

main = CommandLine(_NAME, version(_NAME), "Verify and fetch signed statistics.", _COMMANDS).main
