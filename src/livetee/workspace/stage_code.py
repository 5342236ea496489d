"""Writes code.yaml: for each stage, a digest of the code that it runs, which dvc.yaml lists as a parameter.

A digest covers the top-level definitions that are reachable by name from the stage's function. Comments,
docstrings, formatting and unreachable definitions do not change it.
"""

import ast
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from livetee.resources import PACKAGE_DIRECTORY
from livetee.utils.atomic_write import write_atomically
from livetee.utils.hashing import compute_listing_digest
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.layout import CODE_FILE, Workspace
from livetee.workspace.scaffold import TEMPLATE

Symbol = tuple[str, str]  # a module's dotted name, and a top-level name in it
# These stages return the name of a function that Blender's subprocess runs.
BLENDER_ENTRY_POINTS = {
    "simulate": [("livetee.synth.blender.simulate", "simulate_cloth")],
    "render": [("livetee.synth.blender.render", "render_scene")],
    "render_garments": [("livetee.synth.blender.garment_renderer", "render_garment")],
    "render_pairs": [("livetee.synth.blender.render", "render_pair")],
    "render_material": [
        ("livetee.synth.blender.material_renderer", name)
        for name in ("render_material_pair", "bake_material", "bake_relief")
    ],
}
# Paths, messages, process management, and the schemas of settings whose values DVC tracks itself.
EXCLUDED_MODULE_PREFIXES = (
    "livetee.errors",
    "livetee.model_kinds",
    "livetee.resources",
    "livetee.synth.blender_",
    "livetee.utils.",
    *(f"livetee.workspace.{name}" for name in ("catalog", "layout", "names", "params")),
)
DEFINITION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORT_TIME = ""  # the pseudo-name of a module's statements that define nothing


def list_source_files(package_directory: Path = PACKAGE_DIRECTORY) -> list[Path]:
    return sorted(package_directory.rglob("*.py", recurse_symlinks=True))


@dataclass(frozen=True)
class _Module:
    definitions: dict[str, list[ast.stmt]]
    imports: dict[str, Symbol]  # by local name, including imports inside functions


def _list_defined_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, DEFINITION_NODES):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        return [node.id for node in names if isinstance(node.ctx, ast.Store)] or [IMPORT_TIME]
    return [] if isinstance(statement, ast.Import | ast.ImportFrom) else [IMPORT_TIME]


def _parse_module(path: Path) -> _Module:
    tree, definitions, imports = ast.parse(path.read_bytes()), defaultdict(list), dict[str, Symbol]()
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *DEFINITION_NODES)) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.ImportFrom):
            imports |= {alias.asname or alias.name: (node.module or "", alias.name) for alias in node.names}
    for statement in tree.body:
        for name in _list_defined_names(statement):
            definitions[name].append(statement)
    return _Module(dict(definitions), imports)


class _ReferenceGraph:
    def __init__(self, package_directory: Path) -> None:
        self._paths = {
            ".".join(["livetee", *path.relative_to(package_directory).with_suffix("").parts]): path
            for path in list_source_files(package_directory)
        }
        self._modules: dict[str, _Module] = {}
        self._nodes: dict[Symbol, tuple[str, set[Symbol]]] = {}

    def _get_module(self, name: str) -> _Module:
        if name not in self._modules:
            is_included = name in self._paths and not name.startswith(EXCLUDED_MODULE_PREFIXES)
            self._modules[name] = _parse_module(self._paths[name]) if is_included else _Module({}, {})
        return self._modules[name]

    def _list_references(self, module_name: str, statement: ast.stmt) -> Iterator[Symbol]:
        imports = self._get_module(module_name).imports
        for node in ast.walk(statement):
            match node:
                case ast.Name(id=name):
                    yield module_name, name
                case ast.Attribute(value=ast.Name(id=name), attr=attribute) if name in imports:
                    yield ".".join(imports[name]), attribute  # `name` may be a module

    def _get_node(self, symbol: Symbol) -> tuple[str, set[Symbol]]:
        """The symbol's normalized source, and the symbols that it refers to."""
        if symbol not in self._nodes:
            module_name, name = symbol
            module = self._get_module(module_name)
            statements = module.definitions.get(name, [])
            references = {item for node in statements for item in self._list_references(module_name, node)}
            references.add((module_name, IMPORT_TIME))
            if name in module.imports:
                references.add(module.imports[name])
            self._nodes[symbol] = "\n".join(map(ast.unparse, statements)), references
        return self._nodes[symbol]

    def find_stage_function(self, name: str) -> list[Symbol]:
        modules = (module for module in self._paths if module.startswith("livetee.tasks."))
        return [(module, name) for module in modules if name in self._get_module(module).definitions]

    def compute_digest(self, roots: list[Symbol]) -> str:
        sources, pending = dict[Symbol, str](), list(roots)
        while pending:
            if (symbol := pending.pop()) not in sources:
                sources[symbol], references = self._get_node(symbol)
                pending += references
        return hashlib.sha256("\n".join(sorted(filter(None, sources.values()))).encode()).hexdigest()[:16]


def compute_stage_digests(package_directory: Path = PACKAGE_DIRECTORY) -> dict[str, str]:
    graph, digests = _ReferenceGraph(package_directory), {}
    for name in read_yaml(TEMPLATE / "dvc.yaml")["stages"]:
        entry_points = BLENDER_ENTRY_POINTS.get(name, [])
        digests[name] = graph.compute_digest(graph.find_stage_function(name) + entry_points)
    return digests


def _get_stage_digests(workspace: Workspace) -> dict[str, str]:
    """Cached in the workspace, because parsing takes ten times as long as hashing the files."""
    path = workspace.state_directory / "stage-code.json"
    cache_key = compute_listing_digest(PACKAGE_DIRECTORY, [*list_source_files(), TEMPLATE / "dvc.yaml"])
    with suppress(OSError, ValueError, KeyError):
        return json.loads(path.read_text())[cache_key]
    digests = compute_stage_digests()
    with suppress(OSError), write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps({cache_key: digests}))
    return digests


def update_code_file(workspace: Workspace) -> dict[str, str]:
    """Returns the digests by stage name."""
    path, digests = workspace.root / CODE_FILE, _get_stage_digests(workspace)
    text = "# Written by livetee: a digest of the installed code that each stage runs.\n"
    text += "".join(f"{name}: '{digest}'\n" for name, digest in digests.items())
    if not (path.exists() and path.read_text() == text):
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text)
    return digests
