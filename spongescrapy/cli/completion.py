"""`sponge completion SHELL`: scripts made from the parser, so that a tab never waits for Python."""

import argparse

import shtab

from spongescrapy.cli.main import COMMANDS, build_parser
from spongescrapy.errors import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell to complete in")
    parser.epilog = (
        'Put eval "$(sponge completion bash)" into ~/.bashrc, or the same with zsh into ~/.zshrc after compinit. '
        "For fish, save the output as ~/.config/fish/completions/sponge.fish."
    )


def run(args: argparse.Namespace) -> int:
    parser = build_parser(list(COMMANDS))
    _offer_files(parser)
    print(shtab.complete(parser, args.shell))
    return ExitCode.OK


def _offer_files(parser: argparse.ArgumentParser) -> None:
    """For each value that is no choice, since most are paths."""
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _offer_files(command)
        elif action.nargs != 0 and not action.choices:
            vars(action)["complete"] = shtab.FILE
