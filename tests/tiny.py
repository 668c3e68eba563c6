"""Tiny random models of any architecture in transformers, and a tokenizer to go with them."""

import dataclasses

import torch

VOCABULARY = 320
PAD, BOS, EOS = 0, 1, 2
_SIZES = {
    VOCABULARY: "vocab_size vocab_size_per_layer_input decoder_vocab_size src_vocab_size tgt_vocab_size",
    256: "max_position_embeddings n_positions max_seq_len context_length max_target_positions",
    32: "hidden_size d_model n_embd emb_dim embedding_size embedding_dim word_embed_proj_dim lru_width "
    "intermediate_size ffn_dim d_ff dff n_inner d_inner dim_ff encoder_ffn_dim decoder_ffn_dim ffn_hidden_size "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp "
    "moe_shared_expert_intermediate_size expert_ffn_hidden_size dense_intermediate_size attention_hidden_size "
    "cross_attention_hidden_size input_embedding_size output_embedding_size",
    16: "kv_lora_rank q_lora_rank o_lora_rank index_head_dim mamba_d_head mamba_head_dim mamba_headdim",
    8: "head_dim d_kv d_head dim_head kv_channels qk_rope_head_dim qk_nope_head_dim v_head_dim rotary_dim "
    "linear_key_head_dim linear_value_head_dim state_size mamba_d_state ssm_state_size chunk_size "
    "mamba_chunk_size hidden_size_per_layer_input laurel_rank global_head_dim swa_head_dim",
    6: "sliding_window window_size attention_window_size attention_chunk_size sliding_window_size",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads "
    "attention_heads num_key_value_heads num_hidden_layers n_layer n_layers num_layers num_experts "
    "num_local_experts n_routed_experts moe_num_experts linear_num_key_heads linear_num_value_heads "
    "mamba_n_heads mamba_num_heads n_mamba_heads index_n_heads num_encoder_attention_heads "
    "num_decoder_attention_heads swa_num_attention_heads swa_num_key_value_heads",
    2: "num_experts_per_tok moe_k moe_topk encoder_layers decoder_layers num_decoder_layers num_encoder_layers",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace",
}
_USUAL = {name: size for size, names in _SIZES.items() for name in names.split()} | {
    **{"pad_token_id": PAD, "bos_token_id": BOS, "eos_token_id": EOS, "decoder_start_token_id": BOS},
    **{"initializer_range": 0.2, "init_std": 0.2, "num_kv_shared_layers": 0, "forced_eos_token_id": None},
}
_ALTERNATING = {"attn_layer_period": 2, "attn_layer_offset": 1}
_PARTICULAR = {
    "bamba": {"attn_layer_indices": [1, 3]},
    "bailing_hybrid": {"layer_types": ["linear_attention", "full_attention"] * 2},
    "dots1": {"n_shared_experts": 1},
    "falcon_h1": {"mamba_d_ssm": 64},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 2},
    "jamba": _ALTERNATING,
    "kimi_linear": {"layer_types": ["linear_attention", "full_attention"] * 2},
    "lfm2": {"full_attn_idxs": [1, 3]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"head_dim": 16},
    "mimo_v2_flash": {"num_key_value_heads": 2},
    "t5": {"decoder_start_token_id": PAD},
    "xlstm": {"hidden_size": 128, "embedding_dim": 128, "num_heads": 2},
    "zaya": {"num_experts_per_tok": 1},
    "zamba": {**_ALTERNATING, "num_hidden_layers": 6, "attention_hidden_size": 64},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"] * 2, "attention_hidden_size": 64},
}


def _settings(kind, **changes):
    """Small values for the sizes that a class of configuration has, and for those of its parts."""
    from transformers import CONFIG_MAPPING

    fields = {field.name for field in dataclasses.fields(kind)}
    settings = {name: value for name, value in _USUAL.items() if name in fields}
    for name in kind.sub_configs:
        if (part := getattr(kind(), name, None)) is not None:
            named = {"model_type": part.model_type} if part.model_type in CONFIG_MAPPING else {}
            settings[name] = _settings(type(part)) | named
    return settings | _PARTICULAR.get(kind.model_type, {}) | changes


def tiny_config(model_type, **changes):
    from transformers import CONFIG_MAPPING

    return CONFIG_MAPPING[model_type](**_settings(CONFIG_MAPPING[model_type], **changes))


def tiny_network(model_type, auto_class="AutoModelForCausalLM", **changes):
    import transformers

    torch.manual_seed(0)
    network = getattr(transformers, auto_class).from_config(tiny_config(model_type, **changes)).eval()
    with torch.no_grad():  # Biases start at zero, which would hide padding that leaks into a state.
        for weights in network.parameters():
            weights += 0.05 * torch.randn(weights.shape)
    return network


def tiny_tokenizer(template=None, *, plain=(), special=(), marks_every_text=False, merges=()):
    """A token for each byte. `marks_every_text` puts ▁ before a text, as Mistral's and Phi-3's tokenizers do."""
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    letters = (
        ["▁", "\n", *map(chr, range(33, 127))] if marks_every_text else sorted(pre_tokenizers.ByteLevel.alphabet())
    )
    names = ["<pad>", "<s>", "</s>", *letters, *("".join(pair) for pair in merges)]
    core = Tokenizer(models.BPE({name: at for at, name in enumerate(names)}, list(merges)))
    if marks_every_text:
        core.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", BOS)])
    else:
        core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", bos_token="<s>", eos_token="</s>")
    tokenizer.add_tokens(list(plain))
    tokenizer.add_tokens(list(special), special_tokens=True)
    tokenizer.chat_template = template
    return tokenizer


def tiny_folder(model_type, auto_class="AutoModelForCausalLM", *, tokenizer=None, folder="tiny", **changes):
    from harness.local.checkpoints import quiet_transformers

    with quiet_transformers():
        tiny_network(model_type, auto_class, **changes).save_pretrained(folder)
        (tokenizer or tiny_tokenizer()).save_pretrained(folder)
    return folder
