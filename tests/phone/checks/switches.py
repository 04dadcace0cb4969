"""The manual keeps up with the switches and commands."""
import pathlib
import re
import unittest

from .. import control, options


class Switches(unittest.TestCase):
    def test_the_readme_names_them_all(self):
        readme = (pathlib.Path(options.__file__).parent / "README.md").read_text()
        switches = set(re.findall(r"\[(--[a-z-]+)", options.parser().format_usage()))
        self.assertGreater(len(switches), 30)
        self.assertEqual([name for name in [*switches, *control.COMMANDS]
                          if not re.search(f"`{name}[` ]", readme)], [])
