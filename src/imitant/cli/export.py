"""imitant export, of a policy."""

from dataclasses import replace
from pathlib import Path

from imitant.buildings.guards import assumed_guard, possible_part
from imitant.cli.assignments import Assignments
from imitant.core.files import require_replaceable
from imitant.core.progress import say
from imitant.policies.onnx_export import estimated_ranges, input_type, require_exportable, write_onnx
from imitant.policies.storage import load_policy
from imitant.policies.table import write_table
from imitant.reporting.data_sheet import write_data_sheet


def run_export(source: Path, out: Path, env: str | None, texts: list[str]) -> None:
    given, policy = Assignments(texts, ["env"]), load_policy(source)
    if out.suffix == ".csv":
        write_table(policy, out)
        say(f"Wrote {out}")
        return
    require_exportable(policy, out)
    require_replaceable(sheet := out.with_suffix(".datasheet.pdf"))
    if not policy.guard:
        with given.open(env) as environment:
            if environment:
                environment.require_fit(policy.interface, str(source), policy.task)
            if (ranges := estimated_ranges(policy)) is not None:
                ranges = possible_part(policy.interface, ranges)
            guard = (
                environment.guard(ranges, policy.interface) if environment else assumed_guard(policy.interface, ranges)
            )
            policy = policy.guarded(replace(guard, facts=guard.facts | {"estimated": True}))
    elif env:
        say(f"{source} carries its own ranges and fallback, so --env changes nothing.")
    assert policy.guard
    vectors = write_onnx(policy, out)
    write_data_sheet(out, policy.guard, policy.task or env, vectors | {"type": input_type(policy)}, sheet)
    say(f"Wrote {out}, and its data sheet {sheet}")
