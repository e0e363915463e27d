"""Ways to build a phase's agent. They are independent of where its rewards come from."""
