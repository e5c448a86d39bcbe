"""Hermes does not read an MCP server's `exclude` beside its `include`."""

import pytest

from support.declare import problems


def about(include, exclude):
    servers = {"wiki": {"command": "wiki", "tools": {"include": include, "exclude": exclude}}}
    return problems(mcp_servers=servers, version="0.21.5")


@pytest.mark.parametrize(("include", "exclude"), [("page_*", "page_delete"), ("page_delete", "*_delete"), ("a", "a")])
def test_an_excluded_tool_that_would_be_offered_is_refused(include, exclude):
    [problem] = about([include], [exclude])
    assert (problem.key, problem.is_warning) == (("hermes_mcp_servers", "wiki", "tools", "exclude"), False)


def test_an_excluded_tool_that_is_not_included_does_no_harm():
    assert about(["page_read"], ["page_delete"]) == []
