"""Read back what is in effect, from Hermes itself and inside the unit's sandbox."""

from hermesctl import agent, bridge, providers, tree, yamledit, yamlfile
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.gateway import health, unit
from hermesctl.models import chain
from hermesctl.steps import Run


def reconcile(desired: Data, run: Run) -> None:
    if run.check:
        return
    hosted = agent.hosted()
    health.require_connected(hosted, desired["platforms"], seconds=10)
    request = {"keys": [path for path, _ in tree.leaves(desired["policy"])], "servers": desired["servers"]}
    found = bridge.call(hosted, "read_back", request, prefix=unit.same_environment())

    problems = [
        f"Hermes does not see {tree.dotted(path)} as declared, but as {value!r}."
        for (path, declared), value in zip(tree.leaves(desired["policy"]), found["values"], strict=True)
        if not yamledit.same(declared, value)
    ]
    problems += [
        f"hermes_mcp_servers.{name}: lists no tools ({server.get('error', 'its list is empty')}). "
        f"Check its command or url; the server's own output is in {hosted.home}/logs/mcp-stderr.log."
        for name, server in found["servers"].items()
        if not server.get("tools")
    ]
    if problems:
        raise Failure("\n".join(problems))

    with hosted.acting():
        routes = chain.of(yamlfile.read(hosted.config_file))
        names = dict.fromkeys(route.provider for route in routes)
        logged_out = [name for name in names if providers.needs_login(name) and not hosted.has_login(name)]
    run.notes += [
        f"The gateway is running. Connected: {', '.join(desired['platforms']) or 'no chat platform is declared'}.",
        f"Models: {chain.describe(routes)}. Prove them on the host with: switch-model probe",
        *(f"MCP server {name}: {server['tools']} tools." for name, server in found["servers"].items()),
        *(f"Next: log in to {name}. On the host, run: {providers.login_command(name)}" for name in logged_out),
    ]
