"""Refuse a single-valued option that is given more than once. The parser would keep only the last value."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption


class StrictGroup(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            parser = command.make_parser(typer.Context(command, resilient_parsing=True))
            for option, count in Counter(parser.parse_args(list(arguments))[2]).items():
                if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                    ctx.fail(f"{option.opts[0]} takes one value, and was given {count} times.")
        return name, command, arguments
