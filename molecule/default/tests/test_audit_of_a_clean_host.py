def test_the_reference_agent_has_no_warning(lab):
    assert lab.audit("--deep") == []
