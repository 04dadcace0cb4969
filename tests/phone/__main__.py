"""Lets `python3 tests/phone` run the folder as the package `phone`."""
import importlib
import os
import sys

sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
sys.exit(importlib.import_module("phone.main").main())
