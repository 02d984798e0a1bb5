"""Fitting a modifier's artefact to a model and a corpus."""
