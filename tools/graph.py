"""Writing ComfyUI graphs in Python. Only what differs from a node's defaults is stated."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .server import Prompt, Server


class Node(NamedTuple):
    id: str

    def out(self, slot: int) -> list[Any]:
        return [self.id, slot]


@dataclass
class Group:
    """A titled column of nodes in the editor."""

    title: str
    width: int
    ids: list[str] = field(default_factory=list)


@dataclass
class Graph:
    """A workflow in the API's form, with the columns that lay it out in the editor."""

    nodes: Prompt = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    folded: list[str] = field(default_factory=list)
    """The nodes of which the editor shows only the title."""

    def group(self, title: str, width: int = 300) -> None:
        """Start a column, which takes the nodes that are added next."""
        self.groups.append(Group(title, width))

    def fold(self, node: Node) -> Node:
        self.folded.append(node.id)
        return node

    def add(self, kind: str, title: str = "", /, **inputs: Any) -> Node:
        """A node as an input is its first output. `task__times` is the setting `task.times`."""
        node = Node(str(len(self.nodes) + 1))
        wired = {
            k.replace("__", "."): v.out(0) if isinstance(v, Node) else v for k, v in inputs.items()
        }
        self.nodes[node.id] = {"class_type": kind, "inputs": wired, "_meta": {"title": title}}
        if self.groups:
            self.groups[-1].ids.append(node.id)
        return node

    def prompt(self, server: Server) -> Prompt:
        """With every default filled in, as /prompt requires."""
        complete = {}
        for key, node in self.nodes.items():
            kind, inputs = node["class_type"], dict(node["inputs"])
            _fill(inputs, server.call(f"/object_info/{kind}")[kind]["input"], "")
            complete[key] = {**node, "inputs": inputs}
        return complete


def _fill(inputs: dict[str, Any], schema: dict[str, Any], prefix: str) -> None:
    for name, (kind, *rest) in schema.get("required", {}).items():
        details = rest[0] if rest else {}
        options = kind if isinstance(kind, list) else details.get("options", [])
        if kind == "COMFY_DYNAMICCOMBO_V3":
            chosen = inputs.setdefault(prefix + name, options[0]["key"])
            settings = next(option["inputs"] for option in options if option["key"] == chosen)
            _fill(inputs, settings, f"{prefix}{name}.")
        elif "default" in details or options:
            inputs.setdefault(
                prefix + name, details["default"] if "default" in details else options[0]
            )
