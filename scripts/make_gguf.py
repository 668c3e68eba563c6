"""Write SmolLM2-135M-Instruct in llama.cpp's format: python scripts/make_gguf.py OUTPUT.gguf"""

import sys
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def interleave_rotary(weight: Any, heads: int) -> Any:
    """transformers keeps the halves of each rotary pair apart; llama.cpp keeps them side by side."""
    return weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def add_vocabulary(writer: Any, folder: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = range(len(tokenizer))
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    control = set(tokenizer.added_tokens_decoder)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([kinds[token in control] for token in ids])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def convert(output: Path) -> None:
    folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    network = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    config, partial = network.config, output.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    add_vocabulary(writer, folder)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotary = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, parameter in network.named_parameters():
        weight, layer = parameter.detach(), name.split(".")[-2]
        if layer in rotary:
            weight = interleave_rotary(weight, rotary[layer])
        stored = weight.half() if weight.ndim == 2 else weight
        writer.add_tensor(f"{names.get_name(name.removesuffix('.weight'))}.weight", stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(output)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
