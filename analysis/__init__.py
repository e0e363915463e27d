"""Evaluation, statistics, figures and reports."""
