"""Overlays: a few recompiled C++ units, loaded over a release wheel's library in place of a whole build."""
