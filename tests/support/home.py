"""A real Hermes that hermes-host did not install, with the scripted providers behind it."""

import base64
import json
import os
import time

import yaml

from support import findings, tools

URL = "http://127.0.0.1:18080"
KEYS = {
    "OPENCODE_GO_API_KEY": "go-secret-41aa",
    "OPENROUTER_API_KEY": "router-secret-52bb",
    "LAB_KEY": "lab-secret-63cc",
}
CONFIG = f"""\
# mine
model:
  provider: openai-codex  # a subscription
  default: "gpt-6-luna"
fallback_providers:
  - {{provider: opencode-go, model: kimi-k3}}
  - {{provider: opencode-go, model: glm-5.3}}  # cheap
  - {{provider: opencode-go, model: qwen3.8-max}}
  - {{provider: custom, model: lab-model, base_url: "{URL}/lab/v1", key_env: LAB_KEY}}
compression: {{threshold: 0.50}}
"""


class Home:
    def __init__(self, folder, venv):
        self.path, self.venv = folder / "home", venv
        self.config_file = self.path / "config.yaml"
        self.inside = ()  # the start of a command line
        self.env = {
            "HOME": folder,
            "HERMES_HOME": self.path,
            "HERMES_MANAGED_DIR": folder / "managed",
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            "PATH": f"{venv}/bin:{os.environ['PATH']}",
        }
        (folder / "managed").mkdir()
        self.path.mkdir(mode=0o700)
        self.write("config.yaml", CONFIG)
        addresses = {"OPENCODE_GO_BASE_URL": f"{URL}/go/v1", "OPENROUTER_BASE_URL": f"{URL}/router/v1"}
        self.write(".env", "".join(f"{name}={value}\n" for name, value in (KEYS | addresses).items()))
        self.log_in()

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        path.chmod(0o600)

    def log_in(self, valid_for=86400, **entry):
        claims = {"exp": int(time.time()) + valid_for, "https://api.openai.com/auth": {"chatgpt_account_id": "a"}}
        self.token = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".x"
        login = {"id": "a1", "label": "test", "auth_type": "oauth", "priority": 0, "source": "manual:device_code"}
        tokens = {"access_token": self.token, "refresh_token": "single-use-1", "base_url": f"{URL}/codex"}
        pool = {"openai-codex": [login | tokens | entry]}
        self.write("auth.json", {"version": 1, "providers": {}, "credential_pool": pool})

    def config(self):
        return yaml.safe_load(self.config_file.read_text())

    def models(self):
        config = self.config()
        return [config["model"]["default"], *(entry["model"] for entry in config.get("fallback_providers", ()))]

    def switch(self, line):
        return self._checked(tools.attempt("scripts/switch-model", *line.split(), env=self.env))

    def audit(self, line=""):
        """The exit status, and the findings that are more than information."""
        result = self._checked(
            tools.attempt(*self.inside, "scripts/hermesctl", "audit", "--json", *line.split(), env=self.env)
        )
        return result.returncode, findings.notable(result.stdout)

    def _checked(self, result):
        assert "Traceback" not in result.output, result.output
        assert not [key for key in (*KEYS.values(), self.token) if key in result.output]
        return result
