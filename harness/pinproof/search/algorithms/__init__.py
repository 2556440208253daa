"""Searches that know nothing of cells. Each asks its questions through functions that it is given."""
