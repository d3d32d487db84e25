"""Runs a launcher's top-level imports in a task's container, and classifies any failure.

    check_imports.py LAUNCHER PACKAGES

Exits with 0 on success, BROKEN_BUNDLE_EXIT_CODE if the packages would fail in any image, and 1 if
this image may be the cause.
"""

import ast
import site
import sys
import traceback
from pathlib import Path

BROKEN_BUNDLE_EXIT_CODE = 78

launcher, packages = map(Path, sys.argv[1:])


def get_root_cause(error):
    """Packages often wrap a failed import in an ImportError of their own."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def is_bundle_error(error):
    """Whether the packages import a module or a name that none of them provides."""
    if not isinstance(error, ImportError) or not error.name:
        return False
    if error.name.partition(".")[0] in sys.stdlib_module_names:
        return False
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    importer = [file for file in files if not file.name.startswith("<")][-1]
    if importer != launcher and not importer.is_relative_to(packages):
        return False
    if isinstance(error, ModuleNotFoundError):
        # An extension that exists but is not found was built for another Python ABI.
        return not any(packages.glob(error.name.replace(".", "/") + ".*.so"))
    # An extension that does not load needs a shared library that the image lacks.
    return (error.path or "").endswith(".py") and Path(error.path).is_relative_to(packages)


site.addsitedir(str(packages))
statements = ast.parse(launcher.read_bytes()).body
imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
try:
    exec(compile(ast.Module(imports, []), launcher, "exec"), {})
except Exception as error:
    traceback.print_exc()
    sys.exit(BROKEN_BUNDLE_EXIT_CODE if is_bundle_error(get_root_cause(error)) else 1)
