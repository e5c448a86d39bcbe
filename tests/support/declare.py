"""Declarations for tests that need no inventory file."""

from hermes_host.compile import desired_state
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import errors

OPENROUTER = {"provider": "openrouter", "model": "deepseek/deepseek-v4-pro"}


def settings(**changes):
    base = {
        "models": [OPENROUTER],
        "chat": {"telegram": {"owners": [111]}},
        "secrets": {"OPENROUTER_API_KEY": "openrouter-secret-1", "TELEGRAM_BOT_TOKEN": "1:telegram-secret-1"},
    }
    return {f"hermes_{name}": value for name, value in (base | changes).items()}


def with_secrets(*names):
    return settings()["hermes_secrets"] | {name: f"value-of-{name}" for name in names}


def problems(**changes):
    declaration, found = parse(settings(**changes))
    return found + (desired_state(declaration)[1] if declaration else [])


def said(found):
    """Each problem on one line, with its advice."""
    return "\n".join(problem.in_one_line() for problem in found)


def desired(**changes):
    refused = errors(problems(**changes))
    assert not refused, said(refused)
    return desired_state(parse(settings(**changes))[0])[0]


def lean(**changes):
    """The smallest agent that answers in a test container."""
    small = {
        "models": [{"provider": "custom", "model": "mine", "base_url": "http://127.0.0.1:18080/v1"}],
        "chat": {"telegram": {"owners": [100000001]}},
        "tools": dict.fromkeys(("node", "ffmpeg", "ansible", "tofu", "fj", "tirith", "jq", "fd", "ripgrep"), False),
        "config": {"platforms": {"telegram": {"extra": {"base_url": "http://127.0.0.1:18080/bot"}}}},
    }
    return settings(**small | changes)
