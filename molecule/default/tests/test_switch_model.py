from support.lab import HOME


def test_a_switch_changes_who_answers_and_a_converge_respects_it(lab):
    started = lab.unit("InvocationID")
    assert lab.ssh("switch-model", "set", "lab-model").returncode == 0
    assert "model lab-model." in lab.ask("who is it?")
    assert lab.ssh("runuser", "-u", "hermes", "--", "switch-model", "set", "spare").returncode == 0
    assert "model spare." in lab.ask("and now?")
    kept = lab.converge(tags="config,gateway,verify")
    assert (kept.changed, "changed on the host, and is kept" in kept.text) == (0, True)
    assert "model spare." in lab.ask("still?")

    # Now both sides have changed it.
    lab.settings["hermes_models"][0]["model"] = "glm-5.3"
    lab.settings["hermes_broken_models"] = [{"provider": "opencode-go", "model": "old", "reason": "not in my plan"}]
    lab.script(**{"glm-5.3": {"status": 401, "body": {}}})
    assert "the primary fails. glm-5.3" in lab.playbook(tags="config").text
    assert lab.config()["model"]["default"] == "spare"
    lab.script()
    lab.converge(tags="config")
    assert "model glm-5.3." in lab.ask("declared?")
    refusal = lab.ssh("switch-model", "set", "old", "--provider", "opencode-go", "--no-probe").stderr
    assert "since 20" in refusal
    assert "not in my plan" in refusal
    lab.sh("switch-model undo")
    assert lab.config()["model"]["default"] == "spare"
    lab.sh("switch-model reset")
    assert lab.config()["model"]["default"] == "glm-5.3"
    assert (lab.unit("InvocationID"), lab.sh(f"find {HOME} ! -user hermes")) == (started, "")
    lab.pass_on()


def test_a_chat_that_is_pinned_is_named_and_a_switch_releases_it(lab):
    lab.ask("hello", chat=-77)
    lab.reply(lab.tell("/model scripted-fallback", chat=-77), "scripted-fallback")
    try:
        assert "-77" in lab.sh("switch-model show")
        assert "-77" in lab.ssh("switch-model", "set", "spare", "--no-probe").stdout
        assert "model spare." in lab.ask("and now?", chat=-77)
    finally:
        lab.sh("switch-model undo --no-probe")
