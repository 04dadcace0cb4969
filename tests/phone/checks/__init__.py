"""Tests of the simulated phone itself, run by tests/phone/phone.bats."""
