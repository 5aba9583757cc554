"""Readers of users' files, and the simulator."""
