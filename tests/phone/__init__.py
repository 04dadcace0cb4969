"""A simulated iPhone. It shares no code with the programs that it tests."""
