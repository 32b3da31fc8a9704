"""Turn a SmolLM checkpoint (safetensors) into the GGUF file that llama.cpp serves."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that the weights are stored in)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from regraft.records import Json

# llama.cpp's name for the pre-tokenizer, by architecture.
PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
# Smaller models lose too much at four bits a weight.
FOUR_BITS_FROM_BYTES = 2 * 10**9


def convert(checkpoint: Path, output: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    with writing_gguf(output, config["model_type"], config) as writer:
        _add_shape(writer, config)
        _add_tokenizer(writer, config, checkpoint)
        _add_tensors(writer, config, sorted(checkpoint.glob("*.safetensors")))


@contextmanager
def writing_gguf(output: Path, architecture: str, config: Json) -> Iterator[gguf.GGUFWriter]:
    """Begin a file with the sizes that every transformer has, and write it out at the end."""
    writer = gguf.GGUFWriter(output, architecture)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    yield writer
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: Json, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    # Both families speak ChatML. Their own templates add nothing but a default persona and,
    # in SmolLM3's case, today's date, which would make a run depend on the calendar.
    skip_thinking = "<think>\\n\\n</think>\\n" if "<think>" in tokens else ""
    writer.add_chat_template(
        "{% for m in messages %}"
        "{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}"
        "{% endfor %}{% if add_generation_prompt %}"
        "{{ '<|im_start|>assistant\\n" + skip_thinking + "' }}{% endif %}"
    )


def _add_tensors(writer: gguf.GGUFWriter, config: Json, shards: list[Path]) -> None:
    architecture = {name: arch for arch, name in gguf.MODEL_ARCH_NAMES.items()}[writer.arch]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    large = sum(shard.stat().st_size for shard in shards) >= FOUR_BITS_FROM_BYTES
    for shard in shards:
        with safe_open(shard, framework="numpy") as tensors:
            for source in tensors.offset_keys():
                name = names.get_name(source, try_suffixes=(".weight",)) or source
                weights = tensors.get_tensor(source).astype(np.float32)
                if (layer := source.split(".")[-2]) in heads:
                    weights = _interleave_halves(weights, heads[layer])
                if weights.ndim == 1:
                    writer.add_tensor(name, weights)
                    continue
                kind = gguf.GGMLQuantizationType["Q4_0" if large and "blk" in name else "Q8_0"]
                writer.add_tensor(name, gguf.quants.quantize(weights, kind), raw_dtype=kind)


def _interleave_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring pairs in a head; transformers pairs its two halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)
