"""press_tab.py bash|zsh SETUP LINE...: what a real shell offers for each line, a line for each."""
import os
import pty
import re
import select
import signal
import sys

# Control-T puts every match on the line.
SHELLS = {
    "bash": ("bash --norc --noprofile -i", r"""bind '"\C-t": insert-completions' """),
    "zsh": ("zsh -f -i", """autoload -U compinit; compinit -uD; bindkey -e
        zle -C all complete-word _generic; bindkey '^T' all
        zstyle ':completion:all:*' completer _all_matches _complete
        zstyle ':completion:all:*' insert true"""),
}
SHOW_LINE = "\x01echo '<<' \x05 '>>'\n"


def read_answer(terminal):
    seen = b""
    while not (found := re.search(rb"<<([^'\n]*) >>", seen)):
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"no answer after: {seen!r}")
        seen += os.read(terminal, 65536)
    return found[1].decode().split()


def main(shell, setup, *lines):
    command, binding = SHELLS[shell]
    pid, terminal = pty.fork()
    if pid == 0:
        os.environ.update(TERM="dumb", HISTFILE="", INPUTRC=os.devnull)
        os.execvp(shell, command.split())
    try:
        os.write(terminal, f"{setup}\n{binding}\necho '<<' '>>'\n".encode())
        read_answer(terminal)
        for line in lines:
            os.write(terminal, f"{line}\x14{SHOW_LINE}".encode())
            print(*sorted(read_answer(terminal)[line.count(" "):]))
    finally:
        os.kill(pid, signal.SIGKILL)


main(*sys.argv[1:])
