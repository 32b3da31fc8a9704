"""Challenges: the ways in which a child that would lead is held against generation 0."""
