"""The verdicts of a run, kept as JSON and shown as Markdown."""

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from torch_accel.testing.conformance.case import CaseId, Options, Outcome, Verdict
from torch_accel.testing.conformance.expected_failures import reason_to_fail


@dataclasses.dataclass
class Report:
    command: str
    machine: str
    options: Options
    verdicts: dict[CaseId, Verdict] = dataclasses.field(default_factory=dict)
    gpu_schedules: bool = False

    def reason_to_fail(self, case: CaseId) -> str | None:
        return reason_to_fail(case, self.gpu_schedules)

    def unexpected_failures(self) -> list[CaseId]:
        return [
            case
            for case, verdict in self.verdicts.items()
            if verdict.outcome.is_failure and not self.reason_to_fail(case)
        ]

    def unexpected_passes(self) -> list[CaseId]:
        return [
            case
            for case, verdict in self.verdicts.items()
            if verdict.outcome.is_right and self.reason_to_fail(case)
        ]

    def passed(self) -> bool:
        # Under a cap, a case may pass only because its failing sample was not drawn.
        stale = [
            case
            for case in self.unexpected_passes()
            if self.options.samples is None or not case.dtype
        ]
        return not self.unexpected_failures() and not stale

    def summary(self) -> str:
        """Shares are of the cases that were not skipped. Expected failures count against them."""
        groups: dict[str, list[Verdict]] = defaultdict(list)
        for case, verdict in self.verdicts.items():
            groups[f"{case.suite} {case.dtype}".strip()].append(verdict)
        rows = []
        for group, verdicts in groups.items():
            counts = Counter(verdict.outcome for verdict in verdicts)
            right = [verdict for verdict in verdicts if verdict.outcome.is_right]
            unaided = sum(not verdict.refereed for verdict in right)
            run = counts.total() - counts[Outcome.SKIPPED]
            parts = (len(right), counts[Outcome.ON_DEVICE], unaided)
            shares = [f"{part / run:.1%}" if run else "" for part in parts]
            rows.append([group, *(counts[outcome] for outcome in Outcome), *shares])
        outcomes = [outcome.value.capitalize() for outcome in Outcome]
        titles = ["Share right", "Share on device", "Right without the fp64 reference"]
        return table(["Suite", *outcomes, *titles], rows)

    def markdown(self) -> str:
        verdicts = self.verdicts.items()
        sections: dict[str, list[tuple[CaseId, str | None]]] = {
            "Unexpected failures": [
                (case, self.verdicts[case].detail) for case in self.unexpected_failures()
            ],
            "Unexpected passes": [
                (case, self.reason_to_fail(case)) for case in self.unexpected_passes()
            ],
            "Expected failures": [
                (case, reason)
                for case, verdict in verdicts
                if verdict.outcome.is_failure and (reason := self.reason_to_fail(case))
            ],
            "Fallbacks": [(case, ", ".join(v.fallbacks)) for case, v in verdicts if v.fallbacks],
            "Skipped": [(case, v.detail) for case, v in verdicts if v.outcome is Outcome.SKIPPED],
        }
        parts = ["# Conformance report", self.provenance(), self.summary()]
        for title, entries in sections.items():
            if entries:
                rows = [(case, self.verdicts[case].outcome.value, why) for case, why in entries]
                parts += [f"## {title}", table(["Case", "Outcome", "Why"], rows)]
        return "\n\n".join(parts) + "\n"

    def provenance(self) -> str:
        text = f"`{self.command}`, with {self.machine}."
        if samples := sum(verdict.samples for verdict in self.verdicts.values()):
            refereed = sum(verdict.refereed for verdict in self.verdicts.values())
            shapes_only = sum(verdict.shapes_only for verdict in self.verdicts.values())
            text += (
                f"\nOf {samples} samples, {refereed} passed only against the fp64 reference, and "
                f"{shapes_only} were compared by shape and dtype alone."
            )
        return text

    def save(self, folder: Path) -> None:
        record = {
            "command": self.command,
            "machine": self.machine,
            "gpu_schedules": self.gpu_schedules,
            "options": dataclasses.asdict(self.options),
            "cases": [
                {**case._asdict(), **vars(verdict)} for case, verdict in self.verdicts.items()
            ],
        }
        # A run that is killed while it saves must still be able to resume.
        draft = folder / "report.json.draft"
        draft.write_text(json.dumps(record, indent=1))
        draft.replace(folder / "report.json")
        (folder / "report.md").write_text(self.markdown())

    @classmethod
    def load(cls, folder: Path) -> "Report":
        record = json.loads((folder / "report.json").read_text())
        options, entries = record.pop("options"), record.pop("cases")
        report = cls(options=Options(**{**options, "dtypes": tuple(options["dtypes"])}), **record)
        for entry in entries:
            case = CaseId(*(entry.pop(field) for field in CaseId._fields))
            report.verdicts[case] = Verdict(Outcome(entry.pop("outcome")), **entry)
        return report


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (" ".join(str(cell).split()).replace("|", r"\|") for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])
