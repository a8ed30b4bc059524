"""Edits the 64-bit ELF objects of groups, by the labels that plugin/labels.h gave their parts."""

import re
import struct
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

_HEADER = struct.Struct("<IIQQQQIIQQ")
_NAME, _TYPE, _FLAGS, _, _OFFSET, _SIZE, _LINK, _INFO, _, _ = range(10)
_SYMBOL = struct.Struct("<IBBHQQ")
_SYMTAB, _INIT_ARRAY, _SYMTAB_SHNDX = 2, 14, 18
_GLOBAL, _WEAK = 1, 2
_EXTENDED = 0xFFFF
_EXCLUDE = 0x80000000
_LABEL = re.compile(rb"\.(?:text|data)\.(visible|private)\.([0-9]+)[.\0]")


class ObjectFile:
    """An object in memory. objcopy would take seconds for each group, on every link."""

    def __init__(self, path: Path) -> None:
        self._data = data = bytearray(path.read_bytes())
        (self._table,) = struct.unpack_from("<Q", data, 0x28)
        count, names = struct.unpack_from("<HH", data, 0x3C)
        # Numbers that are too large for the file's header are in the first section's.
        self._count: int = count or self._section(0)[_SIZE]
        self._names: int = self._section(0)[_LINK] if names == _EXTENDED else names
        headers = bytes(data[self._table : self._table + self._count * _HEADER.size])
        self._types = memoryview(headers).cast("I")[1 :: _HEADER.size // 4].tolist()

    def save(self, path: Path) -> None:
        path.write_bytes(self._data)

    def expose(self, place: int) -> None:
        """Label a unit's private functions as ones that other units may call."""
        self._data = self._data.replace(b".text.private.%d\0" % place, b".text.visible.%d\0" % place)

    def strengthen(self) -> None:
        """Undo the plugin's weakening of functions, so that a second definition is an error again."""
        for offset, section, _ in self._symbols():
            if self._label(section):
                self._bind(offset, _GLOBAL)

    def mask(self, places: Collection[int]) -> None:
        """Leave these units' code unreachable, so that another object defines their functions."""
        for offset, section, extension in self._symbols():
            label = self._label(section)
            name, info, other, *_ = _SYMBOL.unpack_from(self._data, offset)
            if not label:
                if section and info >> 4 == _GLOBAL:  # Such as a vtable.
                    self._bind(offset, _WEAK)
            elif int(label[2]) in places and label[1] == b"visible":
                _SYMBOL.pack_into(self._data, offset, name, _GLOBAL << 4, other, 0, 0, 0)
                if extension:
                    struct.pack_into("<I", self._data, extension, 0)
            elif int(label[2]) in places:
                # The masked code still calls it. Without its first letter, nothing else does.
                struct.pack_into("<I", self._data, offset, name + 1)
                self._bind(offset, _WEAK)

    def reorder_initialisers(self, moved: Callable[[int | None], int | None]) -> None:
        """`moved` gives each priority its new one, or None to drop it. The default priority is None."""
        table = self._section(self._names)
        names = self._data[table[_OFFSET] : table[_OFFSET] + table[_SIZE]]
        for index in (index for index, kind in enumerate(self._types) if kind == _INIT_ARRAY):
            section = self._section(index)
            suffix = names[section[_NAME] : names.index(0, section[_NAME])].rpartition(b".")[2]
            priority = moved(int(suffix) if suffix.isdigit() else None)
            if priority is None:
                section[_FLAGS] |= _EXCLUDE
            else:
                section[_NAME] = len(names)
                names += b".init_array.%d\0" % priority
            self._set_section(index, section)
        table[_OFFSET], table[_SIZE] = len(self._data), len(names)
        self._set_section(self._names, table)
        self._data += names

    def _symbols(self) -> Iterator[tuple[int, int, int]]:
        """Of each symbol that is not local: its offset, its section, and the offset of a large number."""
        table = self._section(self._types.index(_SYMTAB))
        large = self._section(self._types.index(_SYMTAB_SHNDX)) if _SYMTAB_SHNDX in self._types else None
        for index in range(table[_INFO], table[_SIZE] // _SYMBOL.size):
            offset, extension = table[_OFFSET] + index * _SYMBOL.size, 0
            (section,) = struct.unpack_from("<H", self._data, offset + 6)
            if large and section == _EXTENDED:
                extension = large[_OFFSET] + 4 * index
                (section,) = struct.unpack_from("<I", self._data, extension)
            elif section >= 0xFF00:  # Absolute or common.
                continue
            yield offset, section, extension

    def _label(self, section: int) -> re.Match[bytes] | None:
        start = self._section(self._names)[_OFFSET] + self._section(section)[_NAME]
        return _LABEL.match(self._data[start : start + 24])

    def _bind(self, offset: int, binding: int) -> None:
        self._data[offset + 4] = binding << 4 | self._data[offset + 4] & 0xF

    def _section(self, index: int) -> list[int]:
        return list(_HEADER.unpack_from(self._data, self._table + index * _HEADER.size))

    def _set_section(self, index: int, fields: list[int]) -> None:
        _HEADER.pack_into(self._data, self._table + index * _HEADER.size, *fields)
