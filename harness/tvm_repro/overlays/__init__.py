"""Overlays: a few recompiled C++ units, loaded over a release wheel's library in place of a whole build."""

ORIGINALS = "wheel"
"""The folder, beside an overlay, where the library that it covers has moved."""
