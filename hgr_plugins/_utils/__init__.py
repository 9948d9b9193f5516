"""What every package uses to read its arguments, encode tables and make axes. None of it is public."""
