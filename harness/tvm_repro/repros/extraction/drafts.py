"""A report's scripts with their metadata."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import tomli_w
from msgspec.structs import replace

from tvm_repro.data import table
from tvm_repro.errors import UsageError
from tvm_repro.repros.extraction import attached, blocks, failures, forms, needs, outputs, snippets
from tvm_repro.repros.extraction.attached import Attachments, Download
from tvm_repro.repros.extraction.blocks import Block
from tvm_repro.repros.extraction.failures import Failure
from tvm_repro.repros.extraction.needs import Lack, Need, NoScriptError
from tvm_repro.repros.extraction.scripts import Script, assemble, lone_import, unknown_names, with_arguments
from tvm_repro.repros.extraction.tvm_tests import named_tests
from tvm_repro.repros.imports import companions, has_check, possible_modules
from tvm_repro.repros.metadata import Expected, Metadata

MOST_BLOCKS = 200
MOST_SCRIPTS = 20
LONGEST_REPORT = 4 * 65_536


@dataclass(frozen=True)
class Draft:
    """One case, as it will be written."""

    name: str
    text: str
    metadata: Metadata
    notes: tuple[str, ...] = ()
    """What its reader must know before trusting it."""
    needs: tuple[Need, ...] = ()


@dataclass(frozen=True)
class Extraction:
    """All that a report gives."""

    drafts: tuple[Draft, ...]
    skipped: tuple[str, ...] = ()
    """Why each other script or attachment of the report could not be taken."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """From its attachments, by path in the repro's folder."""


def extract(title: str, body: str, origin: str, download: Download | None = None) -> Extraction:
    """Attachments are downloaded only if the report's own text lacks something."""
    parts, found = _read(body, origin)
    broken = [each for each in found if isinstance(each, snippets.Broken)]
    pieces = [each for each in found if isinstance(each, snippets.Snippet)]
    modules = attached.pasted_modules(pieces, parts)
    pieces = [each for each in pieces if each not in modules.values()]
    # What follows a script that cannot be read may be only its tail.
    scripts = [script for script in assemble(pieces, parts) if not broken or script.imports("tvm")]
    links, uploads = attached.links(body), Attachments()
    lacking = any(s.undefined or needs.loaded_files(s) or needs.unknown_modules(s) for s in scripts)
    if download and (lacking or not scripts):
        uploads = attached.fetch(links, download)
    uploads = uploads.with_sources({name: each.source for name, each in modules.items()})
    if all(script.undefined for script in scripts):
        scripts = _attached_scripts(uploads, len(parts)) or scripts

    texts = list(outputs.without_code(parts, scripts))
    shown = failures.shown(texts, title)
    common = Metadata(
        title="".join(filter(str.isprintable, " ".join(title.split())))[:256] or None,
        imported="".join(filter(str.isprintable, origin)),
        reported=outputs.reported_version(texts),
    )
    if not any(script.imports("tvm") for script in scripts) and (tests := named_tests(parts, title)):
        return Extraction(_test_drafts(tests, common, shown))
    if not (scripts or broken) and (shown or failures.told(parts, title)):
        pieces += snippets.find_inline(parts)[:MOST_BLOCKS]
        scripts = assemble(pieces, parts) or lone_import(pieces, parts, title)
    if not scripts:
        raise _refusal(origin, broken, unknown_names(pieces), links, uploads)

    skipped = [*(f"another script in the report {each.why}" for each in broken), *uploads.problems]
    if len(scripts) > MOST_SCRIPTS:
        skipped.append(f"the scripts after the first {MOST_SCRIPTS}")
    drafts = []
    for number, script in enumerate(scripts[:MOST_SCRIPTS], 1):
        own = [failure.expected for failure in shown if script in _owners(failure, scripts, shown)]
        metadata = _stated(common, script, own, texts, scripts)
        drafts.append(
            _draft(_case_name(number, len(scripts)), with_arguments(script, parts), metadata, uploads, links)
        )
    return Extraction(tuple(drafts), tuple(skipped), uploads.beside())


def _read(body: str, origin: str) -> tuple[list[Block], list[snippets.Snippet | snippets.Broken]]:
    """A report's blocks, and the Python in them."""
    limits = f"the limits are {LONGEST_REPORT} characters and {MOST_BLOCKS} code blocks"
    if len(body.strip()) > LONGEST_REPORT:
        raise UsageError(f"{origin} is too long: {limits}")
    parts, found, count = blocks.split(body), [], 0
    for position, block in enumerate(parts):
        own = snippets.find(position, block)
        if (own or block.fenced) and (count := count + 1) > MOST_BLOCKS:
            raise UsageError(f"{origin} is too long: {limits}")
        found += own
    return parts, found


def _attached_scripts(uploads: Attachments, position: int) -> list[Script]:
    """Attached files that use TVM, except those that another imports."""
    scripts = {}
    for path, source in uploads.sources().items():
        found = snippets.find(0, block := Block(source, language="python"))
        pieces = [each for each in found if isinstance(each, snippets.Snippet)]
        for script in assemble(pieces, [block])[:1]:
            scripts[path.removesuffix(".py")] = script.moved(position, f"it is the attached {path}")
    return [script for name, script in scripts.items() if not any(s.imports(name) for s in scripts.values())]


def _refusal(
    origin: str, broken: Sequence[snippets.Broken], unknown: list[str], links: list[str], uploads: Attachments
) -> NoScriptError:
    if broken:
        return NoScriptError(f"the script in {origin} {broken[0].why}", Need(Lack.SYNTAX, (broken[0].why,)))
    message = f"{origin} holds no code block with a Python script that uses TVM."
    if links and not uploads.files:
        why = f" ({uploads.problems[0]})" if uploads.problems else ""
        where = f" It may be in the attachment {', '.join(links)}{why}: download it, and run it."
        return NoScriptError(message + where, uploads.need)
    if unknown:
        names = tuple(unknown[:10])
        return NoScriptError(f"{message} Its code never defines {', '.join(names)}.", Need(Lack.NAMES, names))
    return NoScriptError(f"{message} Ask for a script, or for the model.", Need(Lack.SCRIPT))


def _test_drafts(tests: Sequence[str], common: Metadata, shown: Sequence[Failure]) -> tuple[Draft, ...]:
    expected = tuple(dict.fromkeys(failure.expected for failure in shown))
    drafts = []
    for number, test in enumerate(tests, 1):
        metadata = replace(common, test=f"main:{test}", fails_with=_one_or_all(expected))
        note = f"it stands for TVM's test {test}, which is read from the clone"
        drafts.append(Draft(_case_name(number, len(tests)), _header(metadata, ()), metadata, (note,)))
    return tuple(drafts)


def _owners(failure: Failure, scripts: Sequence[Script], shown: Sequence[Failure]) -> Sequence[Script]:
    """The scripts that a failure belongs to: by the lines that it quotes, or else by its place."""
    quotes = [len(failure.quoted.intersection(map(str.strip, s.source.split("\n"))) - {""}) for s in scripts]
    quoted = [script for script, count in zip(scripts, quotes, strict=True) if count == max(quotes)]
    if len(quoted) == 1 or (max(quotes) and len(shown) == 1):
        return quoted
    if len(shown) == len(scripts):
        return [scripts[shown.index(failure)]]
    before = [script for script in quoted if script.position <= failure.position]
    return before[-1:] or quoted[:1]


def _stated(
    common: Metadata,
    script: Script,
    own: Sequence[Expected],
    texts: Sequence[outputs.Placed],
    scripts: Sequence[Script],
) -> Metadata:
    """How the bug shows: as the report pastes it, as it tells it, or else in what the script prints."""
    metadata = replace(common, retarget=needs.names_gpu(script))
    pasted = "\n".join(block.text for _, block in texts if block.fenced and "expected" not in block.heading)
    told = failures.told([block for _, block in texts], common.title or "")
    if expected := own or list(filter(None, [failures.printed(script, pasted) or told])):
        return replace(metadata, fails_with=_one_or_all(tuple(dict.fromkeys(expected))))
    return replace(
        metadata, prints=outputs.prints_of(script, texts, scripts), compare=bool(_frontends(script))
    )


def _draft(
    name: str, script: Script, metadata: Metadata, uploads: Attachments, links: Sequence[str]
) -> Draft:
    script, files = attached.pointed_at(script, uploads)
    lacks = list(_lacks(script, metadata, files, uploads, links))
    packages = _helper_packages(uploads) if script.imports(*uploads.modules()) else set()
    if metadata.compare:
        packages.update(
            each for frontend in _frontends(script) for each in table("issues")["frontends"][frontend]
        )
    notes = [*script.notes, *(note for _, note in lacks)]
    if metadata.retarget:
        notes.append("it names a GPU; compiling for one needs none, and in the device's place it gets llvm")
    if any(each.output and not each.message for each in metadata.expected):
        notes.append("it only prints its finding; check that it prints that text for the bug alone")
    text = f"{_header(metadata, sorted(packages))}\n{script.source}"
    return Draft(name, text, metadata, tuple(notes), tuple(need for need, _ in lacks))


def _lacks(
    script: Script, metadata: Metadata, files: list[str], uploads: Attachments, links: Sequence[str]
) -> Iterator[tuple[Need, str]]:
    """What the script will not find, each with its note."""
    if names := script.undefined[:10]:
        yield Need(Lack.NAMES, names), f"it uses {', '.join(names)}, which the report never defines"
    if any(part.is_abridged for part in script.parts):
        yield Need(Lack.PARTS), "it has `...` in place of some of its code"
    if names := tuple(files[:5]):
        note = f"it needs {', '.join(names)} beside it; get that from"
        if links and (uploads.problems or not uploads.files):
            yield uploads.need, f"{note} the attachment {', '.join(links)}"
        else:
            yield Need(Lack.FILES, names), f"{note} the reporter, since it is not attached"
    if names := tuple(name for name in needs.unknown_modules(script) if name not in uploads.modules()):
        note = f"it imports {', '.join(names)}, which is installed only if you name its package with --with"
        yield Need(Lack.PACKAGES, names), note
    if metadata.states_failure or metadata.compare:
        return
    if any(has_check(part.tree) for part in script.parts):
        yield (
            Need(Lack.FAILURE),
            "the report shows no failure to expect; add `fails-with`, or no result will confirm it",
        )
    else:
        yield (
            Need(Lack.FAILURE),
            "it checks nothing, unless it prints TVM's result beside a reference's; add an assertion",
        )


def _frontends(script: Script) -> set[str]:
    """The functions by which it imports a model."""
    calls = (node.func for node in script.nodes() if isinstance(node, ast.Call))
    called = {getattr(function, "attr", None) or getattr(function, "id", "") for function in calls}
    return called & set(table("issues")["frontends"])


def _helper_packages(uploads: Attachments) -> set[str]:
    trees = []
    for source in uploads.sources().values():
        with suppress(SyntaxError):  # The run reports it.
            trees.append(forms.parse(source))
    nodes = (node for tree in trees for node in ast.walk(tree))
    return companions(module for node in nodes for module in possible_modules(node))


def _case_name(number: int, total: int) -> str:
    return f"case_{number}" if total > 1 else "case"


def _one_or_all(expected: tuple[Expected, ...]) -> Expected | tuple[Expected, ...]:
    return expected[0] if len(expected) == 1 else expected


def _header(metadata: Metadata, packages: Sequence[str]) -> str:
    header = {"dependencies": packages} if packages else {}
    toml = tomli_w.dumps({**header, "tool": {"tvm-repro": msgspec.to_builtins(metadata)}})
    lines = ["/// script", *filter(None, toml.split("\n")), "///"]
    return "".join(f"# {line}\n" for line in lines)
