"""The package keeps the shape that docs/development.md describes."""

import ast
import re
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import nextplace

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "nextplace"
MODULES = {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
PUBLIC_NAMES = {"__init__", "cities"}  # these only hand on what the layers define


def layers():
    """The order in the docs' table, so that the page cannot drift from the code."""
    page = (ROOT / "docs" / "development.md").read_text(encoding="utf-8")
    section = page.partition("## Layout")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    return re.findall(r"`(\w+)(?:/|\.py)`", first_cells)


def layer_of(path):
    return path.parts[0].removesuffix(".py")


def imports(path):
    """Dotted names, those imported inside functions or by `require` too."""
    package = ".".join(["nextplace", *path.parent.parts])
    for node in ast.walk(MODULES[path]):
        match node:
            case ast.Import(names=names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                home = resolve_name("." * level + (module or ""), package)
                yield from (f"{home}.{each.name}" for each in names)
            case ast.Call(func=ast.Name(id="require"), args=[ast.Constant(value=module), _]):
                yield module


def layer_imported(name):
    """A bare `import nextplace` reaches every layer."""
    first = name.partition(".")[2].partition(".")[0]
    return nextplace._HOMES.get(first, first or "cli").partition(".")[0]


def test_the_docs_list_every_layer():
    assert sorted(layers()) == sorted({layer_of(path) for path in MODULES} - PUBLIC_NAMES)


def test_imports_point_only_up_the_list():
    order = layers()
    downward = [
        f"{path} imports {name}"
        for path in MODULES
        if layer_of(path) not in PUBLIC_NAMES
        for name in imports(path)
        if name.partition(".")[0] == "nextplace"
        and layer_imported(name) in order[order.index(layer_of(path)) + 1 :]
    ]
    assert not downward


def test_no_two_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1]


def test_every_folder_says_what_it_holds():
    for folder in {path.parent for path in MODULES}:
        assert ast.get_docstring(MODULES[folder / "__init__.py"]), folder


def test_the_dependencies_are_what_the_package_imports():
    def canonical(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [needs for extra, needs in project["optional-dependencies"].items() if extra != "dev"]
    required = set(map(canonical, project["dependencies"]))
    declared = required | {canonical(each) for needs in extras for each in needs}
    tops = {name.partition(".")[0] for path in MODULES for name in imports(path)}
    tops -= {"nextplace", *sys.stdlib_module_names}
    providers = packages_distributions()
    imported = {canonical(each) for top in tops for each in providers.get(top, [top])}
    assert imported - declared == {"starlette"}  # FastAPI chooses its version
    assert required - imported == {"tzdata"}  # zoneinfo falls back on it
