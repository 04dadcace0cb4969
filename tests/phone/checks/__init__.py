"""Tests of the simulated phone itself, run by tests/phone.bats."""
