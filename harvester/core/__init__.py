"""Values, errors, settings and problem codes, which every other package may use."""
