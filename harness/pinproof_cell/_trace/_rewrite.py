"""Rewrites a syntax tree so that each call, operator and branch reports to the recorder.

An expression `E` becomes `__pinproof__(SITE, E)`, which returns `E`'s value. So `E` is still evaluated once, in its
own frame and at its own line, and `super()`, `locals()`, `yield` and tracebacks work as before.
"""

from __future__ import annotations

import ast
import contextlib
import re
from typing import Any, Callable, NamedTuple

# The name of the recorder among the built-ins.
HOOK = "__pinproof__"
# A rewritten function may be pickled and sent to a new process. As a .pth file, this lets it run there unrecorded.
STAND_IN = f"import builtins; vars(builtins).setdefault({HOOK!r}, lambda site, value: value)\n"
# Numba and torch.compile read a function's bytecode, and would find the recorder in it.
_COMPILER = re.compile(r"\b(n?jit|jitclass|(gu)?vectorize|stencil|cfunc|compile)$")
# These fields hold types and patterns, which are not ordinary expressions.
_UNTOUCHED = ("annotation", "returns", "type_params", "pattern")
_LONGEST_SOURCE = 100


class Site(NamedTuple):
    """A place that reports a value."""

    file: str
    # Sites are numbered within a file, each after those inside it. Its inputs are those from `first_input` up to it.
    number: int
    first_input: int
    # A `callee` is a function about to be called. A `tally` reports how often the `counter` before it was passed.
    kind: str
    cell: int | None
    line: int
    source: str


class Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, register: Callable[[Site], int]) -> None:
        """`register` returns the number by which the rewritten code refers to a site."""
        self._file, self._register = file, register
        self._count = 0
        self.cell: int | None = None

    def rewrite(self, tree: ast.AST) -> None:
        # Each step leaves a valid tree, so one that is too deep is traced as far as the rewriting got.
        with contextlib.suppress(RecursionError):
            self.visit(tree)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        decorators = (getattr(each, "func", each) for each in getattr(node, "decorator_list", ()))
        if type(node).__name__ == "TypeAlias" or any(_COMPILER.search(ast.unparse(each)) for each in decorators):
            return node
        for field, value in ast.iter_fields(node):
            if field not in _UNTOUCHED and isinstance(value, ast.AST):
                setattr(node, field, self.visit(value))
            elif field not in _UNTOUCHED and isinstance(value, list):
                setattr(node, field, self._visit_all(value))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        def visit_inputs() -> None:
            function = node.func
            if isinstance(function, ast.Attribute):
                function.value = self._input(function.value)
            callee = function if isinstance(function, ast.Attribute) else self.visit(function)
            node.args = list(map(self._input, node.args))
            for keyword in node.keywords:
                keyword.value = self._input(keyword.value)
            node.func = _report(self._site("callee", node, "", self._count), callee)

        return self._traced("call", node, visit_inputs)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._operator(node, "left", "right")

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        # As a condition, `not` and a chain of comparisons compile to jumps. As a value they would call `bool` again.
        return self.generic_visit(node) if isinstance(node.op, ast.Not) else self._operator(node, "operand")

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        return self.generic_visit(node) if node.ops[1:] else self._operator(node, "left", "comparators")

    def visit_Await(self, node: ast.Await) -> ast.expr:
        return self._traced("operator", node, lambda: self.generic_visit(node))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """The container is no input, since the part that is not asked for may be memory that was never written."""

        def visit_inputs() -> None:
            node.value, node.slice = self._owner(node.value), self._input(node.slice)

        if isinstance(node.ctx, ast.Load):
            return self._traced("read", node, visit_inputs)
        visit_inputs()
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.ctx, ast.Load):
            return self._traced("read", node, lambda: self._owner(node))
        return self._owner(node)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        node.value = self._input(node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.stmt]:
        # Reading an attribute or an item a second time could run a property, so only a variable is read back.
        if not isinstance(node.target, ast.Name):
            return self.generic_visit(node)
        source, first = _source(node), self._count
        before, after = (ast.copy_location(ast.Name(node.target.id, ast.Load()), node) for _ in range(2))
        read = _statement(self._input(before))
        node.value = self._input(node.value)
        return [read, node, _statement(_report(self._site("operator", node, source, first), after))]

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        """Only the two sides of a comparison report, so that pytest still finds the comparison and explains it."""
        if not isinstance(node.test, ast.Compare):
            return self.generic_visit(node)
        node.test.left = self._input(node.test.left)
        node.test.comparators = list(map(self._input, node.test.comparators))
        return node

    def visit_If(self, node: ast.If) -> ast.stmt:
        source, first = f"if {_source(node.test)}", self._count
        node.test = self._input(node.test)
        site = self._site("branch", node, source, first)
        node.body = [_mark(site, "taken", node), *self._visit_all(node.body)]
        node.orelse = [_mark(site, "not taken", node), *self._visit_all(node.orelse)]
        return node

    def visit_Match(self, node: Any) -> Any:
        source, first = f"match {_source(node.subject)}", self._count
        node.subject = self._input(node.subject)
        site = self._site("branch", node, source, first)
        for case in map(self.generic_visit, node.cases):
            case.body.insert(0, _mark(site, f"the case at line {case.pattern.lineno}", node))  # type: ignore[attr-defined]
        return node

    def visit_For(self, node: ast.For | ast.AsyncFor) -> ast.stmt:
        source, first = f"for {_source(node.target)} in {_source(node.iter)}", self._count
        node.iter = self._input(node.iter)
        counter, tally = self._tally(node, source, first)
        names = [each for each in ast.walk(node.target) if isinstance(each, ast.Name) and type(each.ctx) is ast.Store]
        reads = [ast.copy_location(ast.Name(name.id, ast.Load()), node) for name in names]
        items = [_report(self._site("read", node, f"{read.id} of {source}", self._count), read) for read in reads]
        node.body = [_mark(counter, None, node), *map(_statement, items), *self._visit_all(node.body)]
        node.orelse = [_mark(tally, "rounds", node), *self._visit_all(node.orelse)]
        return node

    visit_AsyncFor = visit_For

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:
            counter, tally = self._tally(node, "try", self._count)
            for handler in node.handlers:
                handler.body.insert(0, _mark(counter, None, handler))
            node.finalbody.insert(0, _mark(tally, "exceptions caught", node))
        return node

    def _operator(self, node: ast.expr, *fields: str) -> ast.expr:
        def visit_inputs() -> None:
            for field in fields:
                value = getattr(node, field)
                setattr(node, field, list(map(self._input, value)) if isinstance(value, list) else self._input(value))

        is_constant = not any(isinstance(each, ast.Name) for each in ast.walk(node))
        return node if is_constant else self._traced("operator", node, visit_inputs)

    def _traced(self, kind: str, node: ast.expr, visit_inputs: Callable[[], object]) -> ast.expr:
        source, first = _source(node), self._count
        if "__version__" in source:  # That it differs is no news.
            return node
        visit_inputs()
        return _report(self._site(kind, node, source, first), node)

    def _input(self, node: ast.expr) -> ast.expr:
        """A variable reports its value where it is used, so a difference in a call's inputs is seen before the call."""
        if isinstance(node, ast.Name):
            return self._traced("read", node, lambda: None)
        if isinstance(node, ast.Starred):
            node.value = self._input(node.value)
        elif isinstance(node, (ast.Tuple, ast.List)):
            node.elts = list(map(self._input, node.elts))
        else:
            node = self.visit(node)
        return node

    def _owner(self, node: ast.expr) -> ast.expr:
        """Of `a.b.c`, only the whole is reported."""
        if isinstance(node, ast.Attribute):
            node.value = self._owner(node.value)
        else:
            node = self.visit(node)
        return node

    def _visit_all(self, nodes: list[Any]) -> list[Any]:
        visited = (self.visit(node) if isinstance(node, ast.AST) else node for node in nodes)
        return [each for result in visited for each in (result if isinstance(result, list) else [result])]

    def _tally(self, node: ast.stmt, source: str, first_input: int) -> tuple[int, int]:
        return self._site("counter", node, "", self._count), self._site("tally", node, source, first_input)

    def _site(self, kind: str, node: ast.expr | ast.stmt, source: str, first_input: int) -> int:
        shown = source if len(source) <= _LONGEST_SOURCE else f"{source[:_LONGEST_SOURCE]}..."
        # In a chain of methods over several lines, a call belongs to the line of its method's name.
        method = node.func if isinstance(node, ast.Call) else None
        line = (method and method.end_lineno) or node.lineno
        self._count += 1
        return self._register(Site(self._file, self._count - 1, first_input, kind, self.cell, line, shown))


def _source(node: ast.AST) -> str:
    try:
        return ast.unparse(node)
    except ValueError:  # Before Python 3.12, some f-strings cannot be written back.
        return "..."


def _report(site: int, value: ast.expr) -> ast.expr:
    hook, number = (ast.copy_location(each, value) for each in (ast.Name(HOOK, ast.Load()), ast.Constant(site)))
    return ast.copy_location(ast.Call(hook, [number, value], []), value)


def _mark(site: int, what: str | None, at: ast.AST) -> ast.stmt:
    return _statement(_report(site, ast.copy_location(ast.Constant(what), at)))


def _statement(report: ast.expr) -> ast.stmt:
    """This is `if REPORT is None: pass`, because a notebook would display the value of a bare expression."""
    test = ast.Compare(report, [ast.Is()], [ast.copy_location(ast.Constant(None), report)])
    body: list[ast.stmt] = [ast.copy_location(ast.Pass(), report)]
    return ast.copy_location(ast.If(ast.copy_location(test, report), body, []), report)
