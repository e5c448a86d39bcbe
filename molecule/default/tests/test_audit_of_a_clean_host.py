import json

from support import findings


def test_the_reference_agent_has_no_warning_and_each_of_its_servers_is_ready(lab):
    report = lab.sh("hermesctl audit --json --deep")
    assert findings.notable(report) == []
    ready = [each["message"].split()[2] for each in json.loads(report)["findings"] if each["id"] == "mcp.ready"]
    assert sorted(ready) == ["context7:", "local:", "playwright:", "remote:"]
