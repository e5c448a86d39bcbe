"""tirith, with which Hermes up to 0.21 scans commands. Unless Hermes is given a path, it downloads the latest one."""

from hermes_host.compile.draft import Draft
from hermesctl.contract import access_variables, layout

_PATH, _ENABLED = ("security", "tirith_path"), ("security", "tirith_enabled")
_HERMES_DEFAULT = "tirith"


def add(draft: Draft) -> bool:
    """Keep Hermes from downloading the scanner, and return whether the pinned one is to be installed."""
    declaration = draft.declaration
    if not draft.known.default_type(_PATH):
        return False
    own = declaration.env.get("TIRITH_BIN") or draft.configured(*_PATH) or _HERMES_DEFAULT
    if own != _HERMES_DEFAULT:
        if "TIRITH_BIN" not in declaration.env:  # so that a broken config file cannot bring the default back
            draft.pin({"security": {"tirith_path": own}}, reason=None)
        return False
    reason = "comes from hermes_tools.tirith. Remove it, or give the whole path of a tirith of your own."
    draft.pin_variables({"TIRITH_BIN": str(layout.BIN / "tirith")}, reason)
    asked = declaration.env.get("TIRITH_ENABLED", draft.configured(*_ENABLED))
    is_wanted = asked is None or str(asked).lower() in access_variables.ON
    if declaration.tools.tirith is False:
        if asked is None:
            draft.env["TIRITH_ENABLED"] = "false"
        elif is_wanted:
            draft.refuse(("hermes_tools", "tirith"), "is off, but Hermes is told to scan with it. Remove either.")
        return False
    return is_wanted
