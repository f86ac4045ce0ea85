"""Print docs/operators.md, given the folders of conformance reports."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from torch_accel.testing.conformance.case import CaseId, Outcome
from torch_accel.testing.conformance.report import Report, table

_INTRODUCTION = """\
# Operators

How PyTorch's own tests fare on npu. [Parity](parity.md) says how they are run and compared.
This page is the output of `python -m torch_accel.testing.conformance.operator_table FOLDER...`,
given the reports of the runs below."""


def operator_page(reports: Sequence[Report]) -> str:
    """Where several reports hold a case, the table by operator follows the first."""
    parts = [_INTRODUCTION]
    outcomes: dict[CaseId, Outcome] = {}
    for number, report in enumerate(reports, 1):
        parts += [f"## Run {number}", report.provenance(), report.summary()]
        failures = []
        for case, verdict in report.verdicts.items():
            outcomes.setdefault(case, verdict.outcome)
            if verdict.outcome.is_failure:
                why = (
                    report.reason_to_fail(case)
                    or "Unexpected: " + verdict.detail.partition("\n")[0]
                )
                failures.append((f"`{case}`", verdict.outcome.value, why))
        if failures:
            parts.append(table(["Failure", "Outcome", "Why"], failures))
    dtypes: dict[str, dict[Outcome, list[str]]] = defaultdict(lambda: defaultdict(list))
    for case, outcome in outcomes.items():
        if case.suite == "op_db":
            dtypes[case.name][outcome].append(case.dtype)
    rows = [
        [f"`{name}`", *(" ".join(dtypes[name][outcome]) for outcome in Outcome)]
        for name in sorted(dtypes, key=str.lower)
    ]
    parts += [
        "## By operator",
        "A dtype that a row lacks was not run, or the CPU does not support it.",
        table(["Operator", *(outcome.value.capitalize() for outcome in Outcome)], rows),
    ]
    return "\n\n".join(parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    print(operator_page([Report.load(folder) for folder in parser.parse_args().folders]))
