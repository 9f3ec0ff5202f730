"""A repository that another tool applies, read as that tool would and as far as is possible.

An app is a folder that is built as one: a Flux Kustomization's, an Application's, a chart.
Nothing here serves a sync, which refuses what it cannot read in full.
"""
