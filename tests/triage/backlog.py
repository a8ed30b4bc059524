"""The sample reports, and what a triage of them needs. The benchmark uses these too."""

import json
from pathlib import Path

REPORTS = Path(__file__).with_name("reports")
RELEASES = ["0.25.0.post1", "0.26.0", "0.27.0.post1"]
_LINK = "https://github.com/example/example/files/1/halves.zip"


def only_wheels(settings, versions=("0.25.0rc0", *RELEASES)):
    """Makes a cache know only these wheels, so that no result depends on what is released later."""
    for fact in settings.cache.glob("facts/releases-*.json"):
        fact.write_text(json.dumps(versions))
    return settings


def saved_reports(folder, github):
    """Copies the reports, with the attachment on this GitHub. Gives the files, by name."""
    link = github.upload("halves.zip", (REPORTS / "halves.zip").read_bytes())
    for report in sorted(REPORTS.glob("*.md")):
        (folder / report.name).write_text(report.read_text().replace(_LINK, link))
    return {report.stem: folder / report.name for report in sorted(REPORTS.glob("*.md"))}


def report(script, output="", title="A report"):
    return f"# {title}\n```python\n{script}\n```\n" + (f"```\n{output}\n```\n" if output else "")
