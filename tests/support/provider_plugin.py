"""The plugin that a converge links into each home, for a home that no converge has made."""

from hermesctl.contract import layout
from hermesctl.hermes import extensions
from hermesctl.services.configuration import plugins
from support import tools


def install_our_provider_plugin(home):
    text = plugins._PROVIDER_FILE[1].replace(str(layout.PROGRAM), str(tools.ROOT / "src"))
    home.write(extensions.OWN_PROVIDER / "__init__.py", text)
