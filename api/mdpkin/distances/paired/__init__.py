"""Distances of listed pairs of states, without the whole matrix."""
