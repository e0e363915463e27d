"""YAML as people type it: `3e-4` and `1e6` are numbers, and a repeated key is a mistake."""

import ast
import json
import re
from pathlib import Path
from typing import Any

import yaml

from skillgraft.envs import UsageError

LARGEST_FILE = 1_000_000
MOST_VALUES = 100_000
QUOTED = r"'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise UsageError(
                    f"the key {key.value!r} is given twice; the second is on line {key.start_mark.line + 1}"
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _exponent_number(loader: _Loader, node: yaml.ScalarNode) -> int | float:
    number = float(node.value.replace("_", ""))
    return int(number) if number.is_integer() else number


_Loader.add_implicit_resolver(
    "!exponent", re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)
_Loader.add_constructor("!exponent", _exponent_number)
# A folder may be called 2027-01-03.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        value = yaml.load(text, _Loader)
        pending = [value]
        for count, item in enumerate(pending):  # Aliases can make a small file endless.
            pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
            if max(count, len(pending)) > MOST_VALUES:
                raise UsageError(f"it holds more than {MOST_VALUES} values")
    except (yaml.YAMLError, UsageError, RecursionError) as error:
        raise UsageError(f"Cannot read {origin}: {error}.") from None
    return value


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{path} is larger than 1 MB, so it is no configuration.")
    settings = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise UsageError(f"{path} must hold `key: value` lines.")
    return settings


def one_line(value: Any) -> str:
    """Plain data as YAML that any reader takes alike: JSON, but for infinities."""
    return _replace_word("Infinity", ".inf", json.dumps(value, ensure_ascii=False))


def respell(literal: str) -> str:
    """Python's spelling of plain data, as YAML. Any other text is returned as it is."""
    try:
        return one_line(ast.literal_eval(_replace_word("inf", "1e999", literal)))  # Python cannot read its own `inf`.
    except (SyntaxError, ValueError):
        return literal


def _replace_word(word: str, replacement: str, text: str) -> str:
    """Except inside quotes."""
    return re.sub(rf"({QUOTED})|\b{word}\b", lambda match: match[1] or replacement, text)
