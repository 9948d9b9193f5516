"""Infer groups from a reference model's errors, where no attribute is recorded."""
