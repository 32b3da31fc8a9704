"""Turn a BERT checkpoint (safetensors) into a GGUF embedding model with mean pooling."""

import json
from pathlib import Path

import gguf
import numpy as np
from safetensors import safe_open

from regraft.gateway.local.convert import writing_gguf
from regraft.records import Json


def convert_bert(checkpoint: Path, output: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    with writing_gguf(output, "bert", config) as writer:
        _add_shape(writer, config)
        _add_tokenizer(writer, json.loads((checkpoint / "tokenizer.json").read_bytes()))
        _add_tensors(writer, config, checkpoint / "model.safetensors")


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json) -> None:
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    special = {added["content"] for added in tokenizer["added_tokens"]}
    tokens, kinds = [], []
    for piece in sorted(vocabulary, key=vocabulary.__getitem__):
        tokens.append(piece if piece in special else _mark_word_start(piece))
        kinds.append(gguf.TokenType.CONTROL if piece in special else gguf.TokenType.NORMAL)
    writer.add_tokenizer_model("bert")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_bos_token_id(vocabulary["[CLS]"])
    writer.add_sep_token_id(vocabulary["[SEP]"])
    writer.add_unk_token_id(vocabulary["[UNK]"])
    writer.add_pad_token_id(vocabulary["[PAD]"])
    writer.add_mask_token_id(vocabulary["[MASK]"])


def _mark_word_start(piece: str) -> str:
    """WordPiece marks the pieces that continue a word; llama.cpp marks those that start one."""
    return piece.removeprefix("##") if piece.startswith("##") else f"▁{piece}"


def _add_tensors(writer: gguf.GGUFWriter, config: Json, file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    with safe_open(file, framework="numpy") as tensors:
        for source in tensors.offset_keys():
            # Mean pooling does not use the pooler, and llama.cpp counts positions itself.
            if source.startswith("pooler.") or source == "embeddings.position_ids":
                continue
            name = names.get_name(source, try_suffixes=(".weight", ".bias")) or source
            # The model is small enough to keep at full precision.
            writer.add_tensor(name, tensors.get_tensor(source).astype(np.float32))
