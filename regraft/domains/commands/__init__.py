"""Domains that are judged by a repository's own commands: a metric, or a suite of tests."""
