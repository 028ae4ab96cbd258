"""Takes the source of a self-contained module apart, to export it."""

import ast
import functools
import inspect
from types import ModuleType


@functools.cache
def parts(module: ModuleType) -> tuple[str, tuple[str, ...], str]:
    """A module's docstring, its imports from outside this package, and the rest of its source."""
    text = inspect.getsource(module)
    tree = ast.parse(text)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    outside = [n for n in imports if not getattr(n, "module", "").startswith("numerics")]
    body = "".join(text.splitlines(keepends=True)[imports[-1].end_lineno :]).strip("\n")
    return ast.get_docstring(tree) or "", tuple(map(ast.unparse, outside)), body
