"""The title and main text of an HTML page: what an author edits, without what the site puts around it.

`tags` splits the markup, `roles` says what each element is for, and `outline` nests the elements. `choose` then drops
the text that does not count, helped by `teasers` and `wording`. Where a rule is in doubt the text counts, since a
missed edit is worse than a false one. A change to any rule needs a new `fingerprint.VERSION`.
"""
