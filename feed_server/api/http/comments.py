"""The protos' comments. Descriptors are compiled without them, but the type stubs beside them keep them."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import pairwise
from pathlib import PurePosixPath

from google.protobuf.descriptor import FileDescriptor


def comment(file: FileDescriptor, full_name: str) -> str:
    """Of a message, field, enum, enum value, service or method. A value is named under its enum."""
    return _comments(file.name).get(full_name.removeprefix(f"{file.package}."), "")


@cache
def _comments(proto: str) -> dict[str, str]:
    path = PurePosixPath(proto)
    folder, found = files(".".join(path.parent.parts)), {}
    for stub in (f"{path.stem}_pb2.pyi", f"{path.stem}_pb2_grpc.pyi"):
        for name, text in _documented(ast.parse(folder.joinpath(stub).read_text("utf-8")), ""):
            found[name] = " ".join(text.split())
    return found


def _documented(owner: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, str]]:
    for node in owner.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            name = prefix + node.name.removeprefix("_").removesuffix("EnumTypeWrapper").removesuffix("Servicer")
            if text := ast.get_docstring(node):
                yield name, text
            if isinstance(node, ast.ClassDef):
                yield from _documented(node, f"{name}.")
    for pair in pairwise(owner.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield prefix + name, text
