from pathlib import Path

from hermes_host.reference import generated_files

for name, text in generated_files().items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
