"""The files that scripts/reference generates from the code."""

import pytest

import generators
from generators import settings
from hermes_host.declaration.types import Section
from support import tools


def test_generated_files_are_current():
    for name, text in generators.generated_files().items():
        assert (tools.ROOT / name).read_text() == text, "Run: scripts/reference"


def test_the_examples_of_each_section_are_valid():
    for section in settings.sections().values():
        section.model_validate(settings.examples(section))


def test_a_setting_without_an_example_is_refused(monkeypatch):
    class Bare(Section):
        """A section."""

        turns: int = 3

    monkeypatch.setattr(settings, "Grant", Bare)
    with pytest.raises(SystemExit, match=r"Bare\.turns has no example"):
        settings.page()
