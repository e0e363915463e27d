"""Agents and the networks inside them."""
