"""Skill objectives, one to a file."""
