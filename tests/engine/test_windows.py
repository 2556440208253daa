"""On Windows, every command says what to do before it imports a module that Windows lacks."""

import subprocess
import sys

# Windows is played by its name and by the lack of those modules. The standard library is loaded first, as Linux's.
AS_ON_WINDOWS = """
import shutil, sys, urllib.parse
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
from pinproof import cli
print({int(cli.main([command])) for command in cli._COMMANDS}, len(cli._COMMANDS))
"""


def test_every_command_says_to_use_wsl():
    ran = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS], capture_output=True, text=True, check=True)
    codes, commands = ran.stdout.split()
    advice = "pinproof: Windows is not supported. Run pinproof inside WSL, which `wsl --install` sets up."
    assert (codes, ran.stderr.splitlines()) == ("{2}", [advice] * int(commands))
