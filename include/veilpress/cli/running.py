"""Running one subcommand, and turning its failure into a message and an exit code."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from veilpress.cli.bars import bars_on_a_terminal
from veilpress.errors import VeilpressError
from veilpress.faults import without_row_values
from veilpress.progress import log


@dataclass(frozen=True)
class CommandLine:
    name: str
    version: str
    description: str
    commands: Mapping[str, str]
    """The summary of each subcommand, by the name of its module beside this one."""

    def parser(self, wanted: Sequence[str] | None = None) -> argparse.ArgumentParser:
        """With the arguments of the `wanted` subcommands, or of all."""
        top = argparse.ArgumentParser(prog=self.name, description=self.description)
        top.add_argument("--version", action="version", version=f"{self.name} {self.version}")
        commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
        for name, summary in self.commands.items():
            command = commands.add_parser(name, help=summary, description=summary)
            if wanted is None or name in wanted:
                importlib.import_module(f".{name}", __package__).arguments(command)
        return top

    def main(self, argv: Sequence[str] | None = None) -> int:
        words = list(sys.argv[1:] if argv is None else argv)
        progress = logging.StreamHandler()
        log.addHandler(progress)
        log.setLevel(logging.DEBUG if os.environ.get("VEILPRESS_DEBUG") else logging.INFO)
        log.propagate = False
        try:
            options = self.parser(words[:1]).parse_args(words)
            with bars_on_a_terminal(progress):
                without_row_values(_run)(options)
        except VeilpressError as error:
            print(*getattr(error, "__notes__", ()), sep="", end="", file=sys.stderr)
            print(f"error: {error}", file=sys.stderr)
            return error.exit_code
        except KeyboardInterrupt:
            print("Stopped. Nothing is lost: run the same command to go on.", file=sys.stderr)
            return 130
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        finally:
            log.removeHandler(progress)
            log.propagate = True
        return 0


def _run(options: argparse.Namespace) -> None:
    importlib.import_module(f".{options.command}", __package__).run(options)
