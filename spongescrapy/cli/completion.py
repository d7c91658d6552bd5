"""`sponge completion SHELL`: scripts made from the parser, so that a tab never waits for Python."""

import argparse
from collections.abc import Iterator
from shlex import quote
from typing import NamedTuple

from spongescrapy.cli.main import COMMANDS, build_parser
from spongescrapy.errors import ExitCode


class CommandSpec(NamedTuple):
    path: tuple[str, ...]  # () for the program itself
    words: dict[str, str]  # What may come next, if that is a choice, with its help.
    options: list[argparse.Action]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=list(SCRIPTS), help="the shell to complete in")
    parser.epilog = (
        'Put eval "$(sponge completion bash)" into ~/.bashrc, or the same with zsh into ~/.zshrc after compinit. '
        "For fish, save the output as ~/.config/fish/completions/sponge.fish."
    )


def run(args: argparse.Namespace) -> int:
    print(SCRIPTS[args.shell](list(commands_of(build_parser(list(COMMANDS))))))
    return ExitCode.OK


def commands_of(parser: argparse.ArgumentParser, path: tuple[str, ...] = ()) -> Iterator[CommandSpec]:
    """Inner commands come before the outer, as the first that matches is taken."""
    actions = [action for action in parser._actions if action.help != argparse.SUPPRESS]
    first = next((action for action in actions if not action.option_strings), None)
    words = dict.fromkeys(_choices(first), "") if first else {}
    if isinstance(first, argparse._SubParsersAction):
        words |= {entry.dest: entry.help or "" for entry in first._choices_actions}
        for name, inner in first.choices.items():
            yield from commands_of(inner, (*path, name))
    yield CommandSpec(path, words, [action for action in actions if action.option_strings])


def bash(commands: list[CommandSpec]) -> str:
    lines = ["_sponge() {", '  local word="${COMP_WORDS[COMP_CWORD]}" before="${COMP_WORDS[COMP_CWORD-1]}" offer']
    lines.append('  case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in')
    for command in commands:
        flags = " ".join(flag for option in command.options for flag in option.option_strings)
        lines.append(f"    {_pattern(command)})")
        lines.append(f"      ((COMP_CWORD == {len(command.path) + 1})) && offer={quote(' '.join(command.words))}")
        for option in command.options:
            if option.choices:
                test = " || ".join(f"$before == {flag}" for flag in option.option_strings)
                lines.append(f"      [[ {test} ]] && offer={quote(' '.join(_choices(option)))}")
        lines.append(f"      [[ $word == -* ]] && offer={quote(flags)} ;;")
    lines += ["  esac", '  COMPREPLY=($(compgen -W "$offer" -- "$word"))', "}", "complete -o default -F _sponge sponge"]
    return "\n".join(lines)


def zsh(commands: list[CommandSpec]) -> str:
    lines = ["_sponge() {", "  local -a offer", '  case "${words[2,CURRENT-1]} " in']
    for command in commands:
        flags = {flag: _help(option) for option in command.options for flag in option.option_strings}
        lines.append(f"    {_pattern(command)})")
        lines.append(f"      ((CURRENT == {len(command.path) + 2})) && offer=({_described(command.words)})")
        for option in command.options:
            if option.choices:
                test = " || ".join(f"${{words[CURRENT-1]}} == {flag}" for flag in option.option_strings)
                lines.append(f"      [[ {test} ]] && offer=({_described(dict.fromkeys(_choices(option), ''))})")
        lines.append(f"      [[ $PREFIX == -* ]] && offer=({_described(flags)}) ;;")
    lines += ["  esac", "  if (($#offer)); then _describe sponge offer; else _files; fi", "}", "compdef _sponge sponge"]
    return "\n".join(lines)


def fish(commands: list[CommandSpec]) -> str:
    lines = [
        "function __sponge_after",
        '    set -l typed (commandline -opc); set -e typed[1]; string match -q -- $argv[1] "$typed "',
        "end",
    ]
    for command in commands:
        typed = " ".join(command.path) + " "
        for word, purpose in command.words.items():
            lines.append(f"complete -c sponge -f -n \"__sponge_after '{typed}'\" -a {word} -d {_fish_quote(purpose)}")
        anywhere = f"{typed}*" if command.path else typed
        for option in command.options:
            flags = " ".join(f"-{'l' if flag[1] == '-' else 's'} {flag.lstrip('-')}" for flag in option.option_strings)
            value = (
                f" -x -a {_fish_quote(' '.join(_choices(option)))}" if option.choices else " -r" * (option.nargs != 0)
            )
            lines.append(
                f"complete -c sponge -n \"__sponge_after '{anywhere}'\" {flags}{value} -d {_fish_quote(_help(option))}"
            )
    return "\n".join(lines)


def _pattern(command: CommandSpec) -> str:
    return quote(" ".join(command.path) + " ") + "*" if command.path else "*"


def _choices(action: argparse.Action) -> list[str]:
    return [str(choice) for choice in action.choices or ()]


def _help(option: argparse.Action) -> str:
    return (option.help or "") % vars(option)


def _described(words: dict[str, str]) -> str:
    return " ".join(quote(f"{word}:{purpose}" if purpose else word) for word, purpose in words.items())


def _fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


SCRIPTS = {"bash": bash, "zsh": zsh, "fish": fish}
