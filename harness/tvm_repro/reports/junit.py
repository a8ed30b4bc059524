"""The report as JUnit XML: a suite for each TVM, and one for the bisections."""

from xml.etree.ElementTree import Element, SubElement, tostring

from tvm_repro.reports.model import Bisection, Cell, Report, remarks
from tvm_repro.reports.text import one_line
from tvm_repro.reports.wording import finding, headline, support
from tvm_repro.verdicts.verdict import Verdict

_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def render(report: Report) -> bytes:
    root = Element("testsuites", name="tvm-repro")
    suites = {column: SubElement(root, "testsuite", name=one_line(column)) for column in report.columns()}
    for cell in report.cells:
        _cell(suites[cell.tvm], cell)
    if report.bisections:
        suite = SubElement(root, "testsuite", name="bisections")
        for found in report.bisections:
            _bisection(suite, found)
    for group in (root, *root):
        group.set("tests", str(sum(1 for _ in group.iter("testcase"))))
        for tag, attribute in _COUNTS.items():
            group.set(attribute, str(sum(1 for _ in group.iter(tag))))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'.encode()


def _cell(suite: Element, cell: Cell) -> None:
    name = one_line(f"{cell.case}[{cell.tvm}]")
    test = SubElement(suite, "testcase", classname=one_line(cell.repro), name=name, time=str(cell.seconds))
    if cell.verdict is not Verdict.PASS:
        tag = "failure" if cell.verdict.answers else "error" if cell.verdict is Verdict.ERROR else "skipped"
        message = one_line(f"{cell.verdict}: {cell.signature or cell.reason}")
        SubElement(test, tag, message=message).text = _lines(cell.title, *remarks(cell), cell.command)


def _bisection(suite: Element, found: Bisection) -> None:
    name = one_line(f"{found.case}[{found.old}..{found.new}]")
    test = SubElement(suite, "testcase", classname=one_line(found.repro), name=name)
    if not found.proven:
        SubElement(test, "skipped", message=finding(found))
    commits = (f"{commit.sha} {commit.subject}" for commit in found.details)
    said = _lines(
        headline(found, one_line), *commits, support(found), found.stage, found.reason, found.command
    )
    SubElement(test, "system-out").text = said


def _lines(*lines: str | None) -> str:
    return "\n".join(one_line(line) for line in lines if line)
