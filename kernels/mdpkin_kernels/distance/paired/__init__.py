"""Distances of selected pairs of states, by a search that narrows an interval around each."""
