"""The types, IDs and clock that every layer shares."""
