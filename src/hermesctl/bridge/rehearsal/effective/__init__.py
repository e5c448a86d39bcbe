"""The agent as Hermes builds it. Each module answers with one facet of it: by item, a value that can be compared.

A module runs twice in one process: on the real home, and then on a home that holds only the declaration.
So it must leave nothing of the first home in Hermes' caches. `hermesctl.audit.effective` compares the answers.
"""
