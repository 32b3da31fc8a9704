"""Read the JUnit XML that a suite's command wrote."""

import re
from collections import Counter
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from regraft.files.tree import Tree
from regraft.guest.pytest_plugin import ID_PROPERTY

MOST_ELEMENTS = 300_000  # in all the reports of one command
LONGEST_FAILURE = 4000  # characters
# These lines quote more than the test that failed: the code around it, or a table that it used.
CODE_FRAME = re.compile(r"^[ \t]*>?[ \t]*\d*[ \t]*\|.*\n?", re.M)
TABLE_IN_EXPLANATION = re.compile(r"^E? *\+ +(where|and) .*[\[{(][^\n]*,[^\n]*,.*\n?", re.M)


class Reported(NamedTuple):
    name: str
    file: str | None  # within the repository, if the suite tells
    skipped: bool
    failure: str | None


def tests_in(reports: Tree) -> list[Reported]:
    """Tests of one name are numbered in the order of the reports. Raises ValueError."""
    documents = [file.data for _, file in sorted(reports.items()) if b"testcase" in file.data]
    if sum(data.count(b"<") - data.count(b"</") for data in documents) > MOST_ELEMENTS:
        raise ValueError(f"its JUnit XML has over {MOST_ELEMENTS:,} elements. Run fewer tests")
    seen: Counter[str] = Counter()
    tests = []
    for data in documents:
        try:
            root = ElementTree.fromstring(data)
        except (ParseError, ValueError, LookupError):
            continue
        groups = {case: suite.get("name") for suite in root.iter("testsuite") for case in suite}
        for case in root.iter("testcase"):
            # Node gives every test the class "test", and names its group in the suite.
            group = case.get("classname")
            group = groups.get(case) if group in (None, "test") else group
            name = "::".join(filter(None, [group, case.get("name")]))
            if (own := case.find(f"properties/property[@name='{ID_PROPERTY}']")) is not None:
                name = own.get("value", name)
            seen[name] += 1
            skip = case.find("skipped")
            tests.append(
                Reported(
                    name=name if seen[name] == 1 else f"{name} #{seen[name]}",
                    file=case.get("file"),
                    skipped=skip is not None and "xfail" not in skip.get("type", ""),
                    failure=_failure_of(case),
                )
            )
    return tests


def _failure_of(case: Element) -> str | None:
    for part in case:
        if part.tag in ("failure", "error", "skipped"):
            heading = f"{part.tag}: {part.get('message') or part.get('type', '')}"
            body = (part.text or "").strip()
            text = f"{heading[: LONGEST_FAILURE // 4]}\n{body[-LONGEST_FAILURE:]}"
            return TABLE_IN_EXPLANATION.sub("", CODE_FRAME.sub("", text)).strip()
    return None
