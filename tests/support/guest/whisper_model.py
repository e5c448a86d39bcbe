"""Turn OpenAI's whisper-tiny into the form that faster-whisper reads: whisper_model.py FOLDER.

The usual converter needs PyTorch. This needs only what faster-whisper brings.
"""

import json
import struct
import sys
from pathlib import Path

import numpy
from ctranslate2.specs import WhisperSpec
from huggingface_hub import hf_hub_download


def fetch(name):
    return Path(hf_hub_download("openai/whisper-tiny", name)).read_bytes()


raw, folder = fetch("model.safetensors"), Path(sys.argv[1])
[length] = struct.unpack_from("<Q", raw)
index, config, tokenizer = json.loads(raw[8 : 8 + length]), json.loads(fetch("config.json")), fetch("tokenizer.json")


def tensor(name):
    start, end = (8 + length + offset for offset in index[f"model.{name}"]["data_offsets"])
    return numpy.frombuffer(raw[start:end], "<f4").reshape(index[f"model.{name}"]["shape"])


def linear(target, *names):
    """Several are joined into one. That of the keys has no bias."""
    weights = [tensor(f"{name}.weight") for name in names]
    biases = [numpy.zeros(len(weights[0]), "<f4") if "k_proj" in name else tensor(f"{name}.bias") for name in names]
    target.weight, target.bias = numpy.concatenate(weights), numpy.concatenate(biases)


def norm(target, name):
    target.gamma, target.beta = tensor(f"{name}.weight"), tensor(f"{name}.bias")


def attention(target, name, *groups):
    for part, group in zip(target.linear, (*groups, ["out"]), strict=True):
        linear(part, *(f"{name}.{each}_proj" for each in group))
    norm(target.layer_norm, f"{name}_layer_norm")


sizes = (config[f"{side}_{size}"] for side in ("encoder", "decoder") for size in ("layers", "attention_heads"))
spec = WhisperSpec(*sizes)
for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
    stack.position_encodings.encodings = tensor(f"{side}.embed_positions.weight")
    norm(stack.layer_norm, f"{side}.layer_norm")
    for number, layer in enumerate(stack.layer):
        at = f"{side}.layers.{number}"
        attention(layer.self_attention, f"{at}.self_attn", "qkv")
        if side == "decoder":
            attention(layer.attention, f"{at}.encoder_attn", "q", "kv")
        linear(layer.ffn.linear_0, f"{at}.fc1")
        linear(layer.ffn.linear_1, f"{at}.fc2")
        norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
linear(spec.encoder.conv1, "encoder.conv1")
linear(spec.encoder.conv2, "encoder.conv2")
spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensor("decoder.embed_tokens.weight")

described = json.loads(tokenizer)
numbers = described["model"]["vocab"] | {each["content"]: each["id"] for each in described["added_tokens"]}
spec.register_vocabulary(sorted(numbers, key=numbers.get))
spec.config.suppress_ids, spec.config.suppress_ids_begin = config["suppress_tokens"], config["begin_suppress_tokens"]
spec.config.lang_ids = list(range(numbers["<|en|>"], numbers["<|translate|>"]))
spec.validate()
spec.optimize()
folder.mkdir()
spec.save(str(folder))
(folder / "tokenizer.json").write_bytes(tokenizer)
