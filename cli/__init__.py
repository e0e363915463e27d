"""The `skillgraft` command. Importing this package is instant: each command loads what it needs."""
