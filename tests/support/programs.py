"""Programs that must compute the same when they are traced. Run as a script, this tries them on any Python."""

import sys
import textwrap

PROGRAMS = {
    "super and private names": """
        class A:
            def f(self): return 1
        class B(A):
            __hidden = 2
            def f(self): return super().f() + self.__hidden + len(__class__.__name__)
        result = B().f()
    """,
    "locals, eval and frames": """
        import sys
        def f(a):
            a += 1
            for b in (1, 2): pass
            return sorted(locals()), eval("a + b"), dir(), sys._getframe().f_lineno
        result = f(1), sorted(globals())
    """,
    "iterators are not advanced": """
        def numbers():
            total = 0
            while True:
                total += int((yield total) or 1)
        g, it = numbers(), iter(range(5))
        result = [next(g), g.send(5), next(g), next(it), str([it, g])[:1], list(zip(it, it))]
    """,
    "async": """
        import asyncio
        async def numbers():
            for n in range(3):
                yield await asyncio.sleep(0, n) * 2
        async def main():
            total = 0
            async for n in numbers():
                total += await asyncio.sleep(0, n)
            return total, [n + 1 async for n in numbers()]
        result = asyncio.run(main())
    """,
    "comprehensions, stars and slices": """
        xs = list(range(6))
        a, *b = xs[1::2]
        xs[a:a + 1] = [*b, *b]
        del xs[-a]
        result = {x: [y := x * z for z in b] for x in xs if x % 2}, y, max(*xs, **{"key": lambda v: -v})
    """,
    "class bodies and docstrings": """
        '''Module.'''
        import dataclasses, enum
        class Colour(enum.IntEnum):
            '''Class.'''
            RED = abs(-1)
            BLUE = RED + 1
        @dataclasses.dataclass(frozen=True)
        class Point:
            x: int = int("3")
        result = __doc__, Colour.__doc__, [*Colour.__members__], Point().x
    """,
    "annotations": """
        from __future__ import annotations
        import typing
        def f(a: typing.List[int] = (), *b: int | None) -> dict[str, len("x")]: ...
        x: typing.Optional[int] = 1
        result = f.__annotations__
    """,
    "each thing is evaluated once, in order": """
        log = []
        class Spy:
            def __getattribute__(self, name): log.append(name); return 1
            def __setattr__(self, name, value): log.append("set")
            def __getitem__(self, key): log.append(key); return 1
            def __setitem__(self, key, value): log.append("set item")
            def __bool__(self): log.append("bool"); return False
            def __lt__(self, other): log.append("<"); return self
            def __repr__(self): log.append("repr"); return ""
            def __len__(self): log.append("len"); return 0
            def __iter__(self): log.append("iter"); return iter(())
        class Items(list):
            def __getitem__(self, key): log.append("item")
            def __iter__(self): log.append("iter"); return iter(())
        def make(): log.append("make"); return Spy()
        spy = make()
        spy.a += 1
        make()[1:2, 3] += spy.b
        if not (spy and spy) or spy < 1 < 2: log.append("taken")
        if spy < 1 < 2: log.append("taken")
        type([spy, Items([1]), {1: spy}])
        result = log
    """,
    "augmented assignment stays in place": """
        a = b = [1]
        a += [2]
        def f():
            n = 0
            def g():
                nonlocal n
                global a
                n += 1
                a *= 2
            g()
            return n
        result = f(), a is b, b
    """,
    "nothing is kept alive": """
        import weakref
        class Big: pass
        big = Big()
        reference = weakref.ref(big)
        type(big), [big] + [big]
        del big
        result = reference() is None
    """,
    "f-strings": """
        x, width = 1.5, 8
        result = f"{x + 1=} {abs(x)!r:>{width + 1}} {f'{x:.{width - 6}f}'}"
    """,
    "loops and exceptions": """
        log = []
        def f(n):
            try:
                return 1 / n
            except ZeroDivisionError as error:
                log.append(error.__traceback__.tb_lineno)
            finally:
                log.append("finally")
        for log[len(log):] in ([0], [1]):
            for n, (m, *_) in [(0, [1]), (1, [2])]:
                if f(n): break
                elif m: continue
            else:
                log.append("never")
        else:
            log.append("else")
        result = log
    """,
    "threads and random draws": """
        import random
        from concurrent.futures import ThreadPoolExecutor
        generator = random.Random(1)
        with ThreadPoolExecutor(2) as pool:
            result = list(pool.map(lambda n: n * n + 1, range(50))), [generator.random() for _ in range(3)]
    """,
    "compiled functions keep their bytecode": """
        def njit(function): return function.__code__.co_names
        @njit
        def result(x): return abs(x) + 1
    """,
    "awkward values": """
        loop = []
        loop.append(loop)
        values = [loop, 10**5000, [10**400] * 20, float("nan"), [1e308] * 20, "\\udc80", {1j: b"x"}, {(), None}]
        result = [type(value).__name__ for value in values]
    """,
}
if sys.version_info >= (3, 10):  # noqa: UP036
    PROGRAMS["match"] = """
        import math
        def f(x):
            match abs(x):
                case math.pi | -1 | 1+2j: return "constant"
                case int(n) if n * 2 > 4: return "large"
        result = f(math.pi), f(3), f(0)
    """


def plain_result(source):
    variables = {"__name__": "__main__"}
    exec(compile(textwrap.dedent(source).lstrip("\n"), "train.py", "exec"), variables)
    return variables["result"]


if __name__ == "__main__":
    from support.tracing import trace

    for name, source in PROGRAMS.items():
        assert trace(source)[0]["result"] == plain_result(source), name
    print(len(PROGRAMS), "programs agree")
