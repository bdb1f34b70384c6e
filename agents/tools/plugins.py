"""The operator's own tools and graphs: the Python files in the tools folder. Nothing else is ever imported."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import structlog
from cachetools import LRUCache, cached
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.tool import tool_call
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from agents.errors import CrewError
from agents.spec import NAME, NAME_RULE, find, suggest
from agents.text import digest
from agents.tools.mcp.remote import OutcomeUnknown, RemoteTool, ServerError, ToolError, portable

log = structlog.get_logger()

CACHED_NODES = 512  # Making one inspects its tool for milliseconds.


class Plugins:
    """Offers a file's tools as `Servers` offers a server's, so that both are granted and approved alike."""

    def __init__(self, folder: Path, *, taken: Collection[str] = ()) -> None:
        """Imports every file. One that fails is listed in `problems`, and stops nothing else."""
        self.problems: dict[str, str] = {}
        self._modules: dict[str, ModuleType] = {}
        self._tools: dict[str, dict[str, tuple[RemoteTool, BaseTool]]] = {}
        # As modules of one package, the files can share code with `from . import _common`, and each runs once in a
        # process. Its name is the same after a restart, since checkpoints name the classes in a graph's state.
        package = ModuleType(f"threadcrew_tools_{digest(str(folder))[:12]}")
        package.__path__ = [str(folder)]
        sys.modules.setdefault(package.__name__, package)
        importlib.invalidate_caches()
        paths = [path for path in sorted(folder.glob("*.py")) if not path.name.startswith(("_", "."))]
        self.names = [path.stem for path in paths if not find(path.stem, list(taken))]
        for path in paths:
            try:
                if path.stem not in self.names:
                    raise CrewError("its name is taken by a built-in tool or an MCP server. Rename the file")
                self._load(package.__name__, path.stem)
            except (Exception, SystemExit) as error:
                self.problems[path.stem] = f"{path.name} in the tools folder cannot be used: {_cause(error, path)}."
                log.warning("a file in the tools folder cannot be used", file=path.name, exc_info=error)

    def lacks(self, grant: str) -> bool:
        """Whether it names one tool of a file that loaded, and the file has no such tool."""
        name, _, tool = grant.partition(".")
        return bool(tool) and name in self._tools and tool not in self._tools[name]

    async def tools(self, name: str) -> Sequence[RemoteTool]:
        if name in self.problems:
            raise ServerError(self.problems[name])
        return [described for described, _ in self._tools[name].values()]

    async def call(self, tool: RemoteTool, arguments: dict[str, Any]) -> str:
        """An exception's message can hold a secret, so only that of a `ToolException` is passed on."""
        label = f"{tool.server}.{tool.name}"
        try:
            message = await invoke(self._tools[tool.server][tool.name][1], arguments)
        except GraphInterrupt:
            raise ToolError(f"{label} called interrupt(), which a tool cannot. Leave it out of SAFE instead.") from None
        except GraphBubbleUp:
            raise
        except ToolException as error:
            raise ToolError(f"{label} failed: {error}") from None
        except Exception as error:
            log.warning("a tool failed", tool=label, exc_info=error)
            raise OutcomeUnknown(f"{label} failed with {type(error).__name__}. The operator's log has more.") from None
        return message.text

    def graph(self, reference: str) -> Pregel[Any, Any, Any, Any]:
        """The compiled graph that "file.attribute" names. Raises `CrewError`."""
        name, _, attribute = reference.partition(".")
        if name not in self._modules:
            raise CrewError(self.problems.get(name) or f"There is no file {name}.py in the tools folder.")
        graphs = {key: value for key, value in vars(self._modules[name]).items() if isinstance(value, Pregel)}
        if attribute not in graphs:
            raise CrewError(f"{name}.py has no compiled graph {attribute[:40]}. {suggest(attribute, list(graphs))}")
        return graphs[attribute]

    def _load(self, package: str, name: str) -> None:
        if not NAME.fullmatch(name.lower()):
            raise CrewError(f"{NAME_RULE}. Rename the file")
        module = importlib.import_module(f"{package}.{name}")
        tools: dict[str, BaseTool] = {}
        for value in vars(module).values():
            if isinstance(value, BaseTool) and tools.setdefault(value.name, value) is not value:
                raise CrewError(f"two of its tools are named {value.name}. Rename one")
        if not tools and not any(isinstance(value, Pregel) for value in vars(module).values()):
            raise CrewError("it has no @tool and no compiled graph. If it is shared code, start its name with _")
        safe = getattr(module, "SAFE", [])
        if not isinstance(safe, list | tuple | set):
            raise CrewError('SAFE must be a list of tools, such as ["lookup"]')
        safe = [entry.name if isinstance(entry, BaseTool) else entry for entry in safe]
        if unknown := [entry for entry in safe if entry not in list(tools)]:
            raise CrewError(f"SAFE names {unknown[0]}, which is not a @tool in it")
        self._tools[name] = {}
        for tool in tools.values():
            schema = portable(convert_to_openai_function(tool).get("parameters", {}))
            self._tools[name][tool.name] = (
                RemoteTool(name, tool.name, tool.description, schema, tool.name in safe),
                _without_exit(tool),
            )
        self._modules[name] = module


async def invoke(tool: BaseTool, arguments: dict[str, Any], state: Any = None, call_id: str = "call") -> ToolMessage:
    """Call a tool from within a graph, as `ToolNode` does. Invalid arguments raise `ToolException`."""
    request = AIMessage("", tool_calls=[tool_call(name=tool.name, args=arguments, id=call_id)])
    output = await _node(tool).ainvoke({**(state or {}), "messages": [request]})
    message: ToolMessage = output["messages"][0]
    if message.status == "error":
        raise ToolException(message.text)
    return message


@cached(LRUCache(CACHED_NODES), key=id)
def _node(tool: BaseTool) -> ToolNode:
    """The node holds the tool, so that its id stays its own."""
    return ToolNode([tool], handle_tool_errors=False)


def _without_exit(tool: BaseTool) -> BaseTool:
    """A tool runs in a task, where `SystemExit` would stop the event loop. Libraries such as argparse raise it."""

    @contextmanager
    def caught() -> Iterator[None]:
        try:
            yield
        except SystemExit as error:
            raise RuntimeError("the tool called sys.exit") from error

    def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with caught():
                return await function(*args, **kwargs)

        return awaited if inspect.iscoroutinefunction(function) else caught()(function)

    functions = {field: getattr(tool, field, None) for field in ("func", "coroutine")}
    return tool.model_copy(update={field: guarded(function) for field, function in functions.items() if function})


def _cause(error: BaseException, path: Path) -> str:
    """Where and how an import failed. Other exceptions' messages are left out, since they can hold a secret."""
    if isinstance(error, CrewError):
        return str(error)
    if isinstance(error, SyntaxError):
        return f"line {error.lineno} of {Path(error.filename or path).name}: {error.msg}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    said = f" ({error})" if isinstance(error, ImportError | NameError) else ""
    return f"{f'line {lines[-1]}' if lines else 'it'} raised {type(error).__name__}{said}"
