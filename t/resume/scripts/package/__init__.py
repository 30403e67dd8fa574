"""A small regression project laid out as a package."""
