"""`make generate`: rewrites the files that are derived from the code."""

from tests.generated import keywords, options, problems

GENERATORS = (keywords, options, problems)
"""Each has a `FILE`, and a function `rewritten` that gives the text which that file should have."""

if __name__ == "__main__":
    for generator in GENERATORS:
        generator.FILE.write_text(generator.rewritten())
