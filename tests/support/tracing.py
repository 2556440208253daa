"""Traces a program in the test's own process, and gives what `diff` would read of the run."""

import ast
import builtins
import json
import textwrap

from pinproof_cell._trace._recorder import Recorder
from pinproof_cell._trace._rewrite import HOOK, Rewriter
from pinproof_cell._trace._text import comparable


def trace(source, windows=None, **names):
    """Return the program's variables and its journal's bytes. `names` are given to it, as a library would be."""
    lines = [json.dumps(["check", "script"])]
    recorder = Recorder(lambda *fields: lines.append(json.dumps(fields, ensure_ascii=False)), comparable, windows or {})
    recorder.begin("script")
    tree = ast.parse(textwrap.dedent(source).lstrip("\n"))
    Rewriter("train.py", recorder.register).rewrite(tree)
    variables = {"__name__": "__main__", "__builtins__": {**vars(builtins), HOOK: recorder.seen}, **names}
    exec(compile(tree, "train.py", "exec"), variables)
    return variables, "".join(f"{line}\n" for line in lines).encode(errors="replace")
