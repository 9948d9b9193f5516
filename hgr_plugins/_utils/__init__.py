"""Small helpers for every package: codes, checks of settings, warnings and axes. None of it is public."""
