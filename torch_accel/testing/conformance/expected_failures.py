"""Every case that is known to be wrong or to raise, and why. Fallbacks are not failures."""

import re
from typing import NamedTuple

from torch_accel.testing.conformance.case import CaseId


class ExpectedFailure(NamedTuple):
    suite: str
    names: str
    """A regular expression for the whole name."""
    reason: str
    dtypes: tuple[str, ...] = ()
    """Empty for all."""


EXPECTED_FAILURES: list[ExpectedFailure] = []


def reason_to_fail(case: CaseId) -> str | None:
    for row in EXPECTED_FAILURES:
        if (
            re.fullmatch(row.suite, case.suite)
            and re.fullmatch(row.names, case.name)
            and (not row.dtypes or case.dtype in row.dtypes)
        ):
            return row.reason
    return None
