"""A real llama.cpp server, with a model of one layer that says "pong" to everything."""

import itertools
import string
import struct
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from support import releases
from support.lab import eventually

PACKAGE = "llama.cpp=9222=cpu*"
WIDTH = 32
TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_UINT, _INT, _FLOAT, _TEXT, _LIST = 4, 5, 6, 8, 9  # GGUF's types
_NORMAL, _UNKNOWN, _CONTROL, _BYTE = 1, 2, 3, 6  # and its kinds of token


def program():
    return releases.from_conda_forge("llama", PACKAGE) / "llama-server"


def write_model(path):
    """Attention and the feed-forward part are zero, so each token follows from the one before it alone."""
    letters = "▁" + string.ascii_lowercase
    # Pieces of up to three letters keep a real prompt short enough to be read in seconds.
    pieces = ["".join(each) for size in (1, 2, 3) for each in itertools.product(letters, repeat=size)]
    kinds = {"<unk>": _UNKNOWN, "<|im_start|>": _CONTROL, "<|im_end|>": _CONTROL, "pong": _NORMAL}
    kinds |= {f"<0x{number:02X}>": _BYTE for number in range(256)} | dict.fromkeys(pieces, _NORMAL)
    end, pong = 2, 3

    def rows(place_of, value):
        return [value * (place_of(token) == column) for token in range(len(kinds)) for column in range(WIDTH)]

    tensors = {
        "token_embd": ((WIDTH, len(kinds)), rows(lambda token: int(token == pong), 1)),
        "output": ((WIDTH, len(kinds)), rows({pong: 0, end: 1}.get, 20)),
        **dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), ((WIDTH,), [1] * WIDTH)),
    }
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = (WIDTH, WIDTH), [0] * WIDTH**2
    sizes = {"context_length": 131072, "embedding_length": WIDTH, "feed_forward_length": WIDTH, "block_count": 1}
    facts = {
        "general.architecture": (_TEXT, "llama"),
        **{f"llama.{name}": (_UINT, size) for name, size in (sizes | {"attention.head_count": 1}).items()},
        "llama.attention.layer_norm_rms_epsilon": (_FLOAT, 1e-5),
        "tokenizer.chat_template": (_TEXT, TEMPLATE),
        "tokenizer.ggml.model": (_TEXT, "llama"),
        "tokenizer.ggml.tokens": (_LIST, (_TEXT, list(kinds))),
        "tokenizer.ggml.token_type": (_LIST, (_INT, list(kinds.values()))),
        "tokenizer.ggml.eos_token_id": (_UINT, end),
    }
    head, weights = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(facts)), b""
    for name, (kind, value) in facts.items():
        head += _packed(_TEXT, name) + _packed(_UINT, kind) + _packed(kind, value)
    for name, (shape, values) in tensors.items():
        head += _packed(_TEXT, f"{name}.weight") + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(weights)
        )
        weights += struct.pack(f"<{len(values)}f", *values)
    path.write_bytes(head + bytes(-len(head) % 32) + weights)


def _packed(kind, value):
    if kind == _LIST:
        return struct.pack("<IQ", value[0], len(value[1])) + b"".join(_packed(value[0], each) for each in value[1])
    if kind == _TEXT:
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack({_UINT: "<I", _INT: "<i", _FLOAT: "<f"}[kind], value)


@contextmanager
def serving(server, model, port, *options):
    """Gives its address."""

    def is_up():
        assert running.poll() is None, log.read_text()
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return True
        return False

    log = model.with_name(f"{port}.log")
    command = [server, "-m", model, "--port", str(port), "-a", "tiny", "-np", "1", "-t", "1", *options]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as running:
        try:
            eventually(is_up)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            running.kill()
