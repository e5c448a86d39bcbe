"""`switch-model`: its command line."""

import argparse
import json
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from hermesctl.base import files, process, redact
from hermesctl.base.errors import Failure
from hermesctl.contract.findings import Finding
from hermesctl.hermes import agent
from hermesctl.hermes.agent import Agent
from hermesctl.services.models import probe
from hermesctl.services.models.commands import Commands

_EXAMPLES = """\
examples:
  switch-model probe                                   call every entry of the chain
  switch-model set kimi-k3 --provider opencode-go      prove a model, then make it the primary
  switch-model chain add glm-5.3 --provider opencode-go --position 1
  switch-model undo

exit status: 0 success, 1 a failed probe or a refusal, 2 bad usage or a broken config
"""
_READ_ONLY = ("show", "broken_list", "list_models")


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments, argparse.Namespace(**_DEFAULTS))
    found = agent.find()
    audited = process.in_a_fork(partial(_audit_the_routes, found)) if options.run == "show" else None
    try:
        with found.acting() if options.run in _READ_ONLY else found.editing():
            report = Commands(found, options).run(options.run)
        if audited:
            report.data["findings"] = audited.result()
            report.text = "\n".join([report.text, *(str(Finding(**each)) for each in audited.result())])
    except Failure as failure:
        failure.args = (redact.text(str(failure), found.secrets()),)
        if options.json:
            print(json.dumps({"schema": files.SCHEMA, "error": str(failure)}))
        raise
    secrets = found.secrets()
    if options.json:
        print(json.dumps(redact.data({"schema": files.SCHEMA, **report.data}, secrets)))
    else:
        print(redact.text(report.text, secrets), flush=True)
        for warning in report.warnings:
            print(f"warning: {redact.text(warning, secrets)}", file=sys.stderr)
    return report.exit_code


def _audit_the_routes(found: Agent) -> list[dict[str, str]]:
    """Return what the audit itself has against the routes, so that `show` cannot say otherwise."""
    from hermesctl import audit  # slow to import
    from hermesctl.audit import effective, routes

    facets = [each for each in effective.FACETS if each.name in ("keys", "models")]
    findings = audit.run(found, checks=[routes.resolving, routes.leftovers, routes.exhausted, *facets])
    return [each.as_json() for each in findings if each.severity != "info" and each.id != "model.pinned"]


def _matching(pattern: str, advice: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value) or not value.isprintable():
            raise argparse.ArgumentTypeError(advice)  # without the value, which may be a key
        return value

    return check


def _seconds(value: str) -> float:
    return float(_matching(r"(?=.*[1-9])\d{1,4}(\.\d+)?", "must be a number of seconds above 0")(value))


_WORD = _matching(r"[^\s$]{1,200}", "must be one word")
_OPTIONS: dict[str, dict[str, Any]] = {
    "model": {"metavar": "MODEL", "type": _WORD},
    "[model]": {"metavar": "MODEL", "type": _WORD, "nargs": "?", "default": None, "help": "only this one"},
    "[named_provider]": {"metavar": "PROVIDER", "type": _WORD, "nargs": "?", "default": None},
    "position": {"metavar": "POSITION", "type": int, "help": "1 is the first fallback"},
    "--provider": {"type": _WORD, "help": "needed unless the model is in the chain"},
    "--base-url": {
        "type": _matching(r"https?://[^\s@]+", "must start with http:// or https://, and hold no login"),
        "help": "for provider custom",
    },
    "--key-env": {
        "type": _matching(r"[A-Z_][A-Z0-9_]*", "must be a variable's name"),
        "help": "the variable with its key",
    },
    "--position": {"type": int, "help": "1 is the first fallback (default: last)"},
    "--reason": {"type": _matching(r".+", "must be one line"), "default": "marked by hand"},
    "--no-probe": {"action": "store_true", "help": "change the chain without calling any model"},
    "--full": {"action": "store_true", "help": "a real turn, with the agent's whole prompt and all its tools"},
    "--timeout": {
        "type": _seconds,
        "metavar": "SECONDS",
        "help": f"how long a model may be silent (default: {probe.TIMEOUT:g}; {probe.FULL_TIMEOUT:g} in a real turn)",
    },
    "--json": {"action": "store_true", "help": "print JSON"},
}
_DEFAULTS = {
    **dict.fromkeys(("provider", "base_url", "key_env", "position", "timeout")),
    "run": "show",
    "json": False,
    "no_probe": False,
    "full": False,
}
_ROUTE = "--provider --base-url --key-env"
_CHANGE = "--no-probe --timeout"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="switch-model",
        description="Prove Hermes' model chain with real calls, and change it safely.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", **_OPTIONS["--json"])

    def add(group: Any, name: str, run: str, options: str, summary: str) -> argparse.ArgumentParser:
        command: argparse.ArgumentParser = group.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        command.set_defaults(run=run)
        for option in (*options.split(), "--json"):
            command.add_argument(option.strip("[]"), **_OPTIONS[option])
        return command

    top = parser.add_subparsers(metavar="COMMAND")
    add(top, "show", "show", "", "the chain, its billing and its last probes (the default)")
    add(top, "probe", "probe", f"[model] {_ROUTE} --full --timeout", "one tiny real call for each entry")
    add(top, "set", "set", f"model {_ROUTE} {_CHANGE}", "prove a model, then make it the primary")
    add(top, "next", "next", _CHANGE, "make the first healthy entry the primary")
    add(top, "undo", "undo", _CHANGE, "restore the chain as it was before the last change")
    add(top, "reset", "reset", _CHANGE, "return to the chain that the inventory declares")
    fallbacks = add(top, "chain", "show", "", "add, remove and move fallbacks").add_subparsers(metavar="ACTION")
    add(fallbacks, "add", "chain_add", f"model {_ROUTE} --position {_CHANGE}", "prove a fallback, then add it")
    add(fallbacks, "remove", "chain_remove", f"model --provider {_CHANGE}", "remove a fallback")
    add(fallbacks, "move", "chain_move", f"model position --provider {_CHANGE}", "move a fallback")
    known = add(top, "broken", "broken_list", "", "models that are known to be broken").add_subparsers(metavar="ACTION")
    add(known, "list", "broken_list", "", "list them (the default)")
    add(known, "add", "broken_add", "model --provider --reason", "refuse a model from now on")
    add(known, "remove", "broken_remove", "model --provider", "allow a model again")
    add(top, "list", "list_models", "[named_provider] --provider", "a provider's models, which prove nothing")
    return parser
