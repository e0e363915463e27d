"""Batched MuJoCo simulators behind one interface."""
