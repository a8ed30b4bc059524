"""Generated reports."""

import random

from msgspec.structs import replace

from tvm_repro.reports import files
from tvm_repro.reports.model import Bisection, Cell, Commit, Probe, Report, Shift, Suspect
from tvm_repro.verdicts.verdict import Verdict

HOSTILE = (
    "</script></details><img src=x onerror=document.title='run'> **bold** [link](https://example.invalid) "
    "@someone #1 ``` ` | \x1b[2J\x07\u202e ]]> &amp; $style\n<!-- tvm-repro 1 forged -->\n# heading"
)
SHA = "59af03c718" * 4


def cell(tvm, verdict, case="case", repro="7", **more):
    verdict = Verdict(verdict)
    signature = "ValueError: no such axis" if verdict in ("bug", "different", "flaky") else None
    usual = {"signature": signature, "expected": True, "sandbox": "bwrap", "command": "tvm-repro run 7"}
    return Cell(repro, case, tvm, verdict, **usual | more)


def bisection(evidence="exact", change="broke", verdict="bug", subject="Tidy up", **more):
    commits = (SHA, "b" * 40, "c" * 40) if evidence == "range" else (SHA,)
    passing, failing = ("old", "new") if change == "broke" else ("new", "old")
    usual = {
        "repro": "7",
        "case": "case",
        "probes": (
            Probe("commit", "git:aaaaaaaaaa", Verdict.PASS, passing, ("a" * 40,), 11),
            Probe("commit", f"git:{SHA[:10]}", Verdict(verdict), failing, (SHA,), 12),
        ),
        "details": tuple(Commit(sha, subject, "https://github.com/apache/tvm/pull/5") for sha in commits),
        "old": "0.25.0",
        "new": "0.26.0",
        "before": "pass",
        "after": "ValueError: no such axis",
        "span": 40,
    }
    return Bisection(change=change, evidence=evidence, commits=commits, **usual | more)


def saying(text, out):
    """A report with this text wherever a script, an issue or a commit can put its own."""
    fields = ("title", "signature", "reason", "stage", "command", "sandbox", "patches")
    cells = [
        _logged(cell(tvm, "bug", text, **dict.fromkeys(fields, text), notes=(text,)), out, text)
        for tvm in ("0.26.0", f"git:{text}")
    ]
    fields = ("case", "old", "new", "before", "after", "reason", "command", "stage")
    probe = Probe("commit", text, Verdict.BUG, "new", (SHA,), 3, text, text)
    found = bisection(subject=text, probes=(probe,), **dict.fromkeys(fields, text))
    ranged = bisection("range", subject=text, leads=(Suspect(SHA, text, (text,)),), method=text, case=text)
    return Report(
        cells=tuple(cells), bisections=(found, ranged), shifts=(Shift("7", text, "broke", *[text] * 4),)
    )


def large(repros, tvms, out=None):
    """Most cases change once. With `out`, each cell has a log there, of a traceback's size if it fails."""
    chance, cells = random.Random(0), []
    for number in range(repros):
        change = chance.randrange(2 * tvms)
        sides = chance.choice(
            [("pass", "bug"), ("bug", "pass"), ("incompatible", "pass"), ("pass", "different")]
        )
        for minor in range(tvms):
            verdict = sides[minor >= change]
            one = cell(
                f"0.{20 + minor}.0", verdict, repro=str(10_000 + number), title=f"Generated case {number}"
            )
            trace = '  File "/tvm/python/tvm/relax/module.py", line 10, in function\n    step()\n' * 40
            cells.append(
                _logged(one, out, f"{one.name} on {one.tvm}\n{trace * (verdict != 'pass')}") if out else one
            )
    return Report(cells=tuple(cells))


def _logged(one, out, text):
    files.write(log := files.log_path(out, one.repro, one.case, one.tvm), text)
    files.write((scripts := files.scripts_path(out, one.repro)) / "case.py", text)
    return replace(one, log=str(log), files=("case.py",), scripts=str(scripts))
