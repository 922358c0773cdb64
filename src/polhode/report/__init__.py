"""HTML pages that work offline.

A `Page` is a list of sections, and a section is a function of the data that it shows. To add one
to the page of a log, write that function and list it in `logs.SECTIONS`. A new kind of result
names its page in `pages`.
"""
