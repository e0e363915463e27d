"""Shipped recipes, phase configurations and reference curves."""
