"""Finds from the source alone the units that may use or define something. It errs towards too many."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile

from tvm_repro.overlays.names import Name
from tvm_repro.overlays.outline import Item, Kind
from tvm_repro.overlays.refusal import NoOverlayError
from tvm_repro.overlays.sources import Sources, is_unit, reachable


def users_of(sources: Sources, name: Name) -> set[str]:
    """The units that may refer to a symbol, also through inline functions and macros."""
    declarations = []
    for path in sources.spelling(name.scope if name.name in ("~", "operator") else name.name):
        for item in sources.items(path):
            if item.name == name.name and item.scope == name.scope and not (is_unit(path) and item.has_body):
                declarations.append((path, item))
    if name.whole_class:
        return _units(sources.readers(path for path, item in declarations if _is_whole(item)))
    if declarations:
        return _users(sources, declarations)
    # A macro declares it, or the compiler does, or a function's body.
    word = name.scope if name.name in ("~", "operator", name.scope) else name.name
    return _units(
        sources.readers(path for path in sources.spelling(word) if _hides(sources, path, word, name))
    )


def users_of_change(old: Sources, new: Sources, header: str) -> set[str]:
    """The units that may compile differently after a header's change."""
    before, after = old.items(header), new.items(header)
    known = {item.name for item in before if item.kind is Kind.CLASS}
    fresh = {item.name for item in after if item.kind is Kind.CLASS} - known
    for name in sorted(known):
        if _layout(before, name) != _layout(after, name):
            raise NoOverlayError(f"it changes the layout of {name}, in {header}")
    if not before:
        return set()
    if [item for item in before if item.kind is Kind.OTHER] != [
        item for item in after if item.kind is Kind.OTHER and item.scope not in fresh
    ]:
        return _units(new.readers([header]))
    changed = [item for item in set(before) ^ set(after) if item.scope not in fresh]
    return _users(new, [(header, item) for item in changed])


def likely_callers(old: Sources, new: Sources, unit: str) -> set[str]:
    """A guess at the units that call what changed in a unit directly, since a private header offers it."""
    changed = {(item.scope, item.name) for item in set(old.items(unit)) ^ set(new.items(unit))}
    private = (path for path in new.read_by(unit) if path.startswith("src/") and not is_unit(path))
    declared = [
        (path, item)
        for path in private
        for item in new.items(path)
        if item.kind is Kind.FUNCTION and (item.scope, item.name) in changed and "TVM_DLL" not in item.head
    ]
    return _users(new, declared)


def definers_of(sources: Sources, name: Name) -> list[str]:
    """The units that may define a symbol, the likeliest first."""
    word = name.scope if name.name == "~" else name.name
    ranked = []
    for path in sources.spelling(word, _units(sources.texts)):
        ranks = [rank for item in sources.items(path) if (rank := _rank(item, name, word))]
        if ranks:
            ranked.append((min(ranks), path))
    return [path for _, path in sorted(ranked)]


def _rank(item: Item, name: Name, word: str) -> int | None:
    defines = item.has_body or "=" in item.tokens or item.kind is Kind.NAMED
    if defines and ((item.scope, item.name) == (name.scope, name.name)):
        return 1
    if defines and name.whole_class and item.scope == name.name:
        return 2
    # A macro's call may define it.
    return 3 if item.kind is Kind.OTHER and not item.has_body and word in item.tokens else None


def _users(sources: Sources, declarations: Iterable[tuple[str, Item]]) -> set[str]:
    found: set[str] = set()
    waiting = list(declarations)
    seen = set(waiting)
    # Whatever the way, a unit must have read the declaration.
    informed = sources.readers(home for home, _ in waiting)
    while waiting:
        home, item = waiting.pop()
        readers = sources.readers([home])
        if _used_unnamed(sources, item):
            found |= _holders(sources, item.scope, readers)
            continue
        for path, user in _mentions(sources, item, readers):
            if is_unit(path):
                found.add(path)
            elif (path, user) not in seen:
                seen.add((path, user))
                waiting.append((path, user))
    return found & informed


def _holders(sources: Sources, scope: str, readers: set[str]) -> set[str]:
    """The units that may have an object of a class: those that name it, or a class that uses it."""
    if not _is_class(scope):
        return _units(readers)
    found: set[str] = set()

    def outer_classes(name: str) -> Iterator[str]:
        for path in sources.spelling(name, readers):
            if is_unit(path):
                found.add(path)
                continue
            for item in sources.items(path):
                if item.kind is Kind.CLASS and (item.scope == name or name in item.tokens):
                    yield from filter(_is_class, (item.name, item.scope))
                elif name in item.tokens and _is_class(item.scope):
                    yield item.scope
                elif name in item.tokens and item.tokens[1:] != (name,):
                    found.update(_units(sources.readers([path])))

    reachable([scope], outer_classes)
    return found


def _is_class(scope: str) -> bool:
    """TVM writes its namespaces in lower case."""
    return scope[:1].isupper()


def _used_unnamed(sources: Sources, item: Item) -> bool:
    """Whether code can use it without spelling its name."""
    if item.kind is Kind.CLASS:
        return "template" in item.head and item.head[1:3] == ("<", ">")
    if item.kind in (Kind.OTHER, Kind.FIELD) or item.name in ("~", "operator", "begin", "end"):
        return True
    if item.is_constructor:
        return "explicit" not in item.head or ("(", ")") in pairwise(item.head)
    # An override need not say that it is one.
    headers = (path for path in sources.spelling(item.name) if not is_unit(path))
    virtuals = (each for path in headers for each in sources.items(path) if each.is_virtual)
    is_method = item.kind is Kind.FUNCTION and _is_class(item.scope)
    return item.is_virtual or (is_method and any(each.name == item.name for each in virtuals))


def _mentions(sources: Sources, item: Item, readers: set[str]) -> Iterator[tuple[str, Item]]:
    # A template can call a function whose header it does not include.
    for path in sources.spelling(
        item.name, {*readers, *(path for path in sources.texts if not is_unit(path))}
    ):
        items = sources.items(path)
        templates = {each.name for each in items if each.kind is Kind.CLASS and "template" in each.tokens}
        for user in items:
            generic = "template" in user.head or user.scope in templates
            if item.name not in user.tokens or not (generic or path in readers):
                continue
            if not item.is_constructor:
                if is_unit(path) or user.name != item.name or user.tokens.count(item.name) > 1:
                    yield path, user
            elif user.kind is Kind.FIELD and not {"=", "{"}.intersection(user.tokens):
                yield from _initialisers(sources, path, user)
            elif _may_construct(user, item.name):
                yield path, user


def _initialisers(sources: Sources, header: str, field: Item) -> Iterator[tuple[str, Item]]:
    """The constructors that name a field."""
    for path in sources.spelling(field.scope, sources.readers([header])):
        for item in sources.items(path):
            if item.is_constructor and item.scope == field.scope and field.name in item.tokens:
                yield path, item


def _may_construct(user: Item, name: str) -> bool:
    if user.tokens[0] == "using" or user.kind is Kind.FIELD:
        return True
    if not (user.has_body or "=" in user.tokens or "define" in user.tokens):
        return False
    return any(token == name and after not in ("::", "&", "*") for token, after in pairwise(user.tokens))


def _hides(sources: Sources, path: str, word: str, name: Name) -> bool:
    """Whether a file may declare a name where the outline does not look."""
    items = [item for item in sources.items(path) if word in item.tokens]
    if is_unit(path):
        return any("extern" in item.tokens for item in items)
    return any(item.kind is Kind.CLASS and item.name == word for item in items) or any(
        item.kind is Kind.OTHER and item.scope == name.scope for item in items
    )


def _is_whole(item: Item) -> bool:
    """Whether it is more than a class's forward declaration."""
    return item.kind in (Kind.CLASS, Kind.FUNCTION)


def _layout(items: list[Item], name: str) -> list[tuple[str, ...]]:
    """A class's bases, fields and virtual functions, in order."""
    found = []
    for item in items:
        if item.kind is Kind.CLASS and item.name == name:
            found.append(item.tokens)
        elif item.scope == name and item.kind is Kind.FIELD:
            found.append(tuple(takewhile(lambda token: token != "=", item.head)))
        elif item.scope == name and "virtual" in item.head:
            found.append(item.head)
    return found


def _units(paths: Iterable[str]) -> set[str]:
    return set(filter(is_unit, paths))
