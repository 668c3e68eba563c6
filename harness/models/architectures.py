"""What is known of each architecture, by its `model_type`. One that is not listed takes the slow, safe way.

`pytest tests/test_local_architectures.py` holds every batched architecture equal to transformers' own results.
"""

from typing import Any

from harness.core.errors import InputError

SERVE_IT = "Serve it behind an OpenAI-compatible server, and use --base-url"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


ATTENTION = _names(
    """
    afmoe apertus apertus1p5_text arcee aria_text axk1 axk2 beam biogpt bitnet bloom codegen cohere cohere2
    cohere2_moe ctrl cwm deepseek_v2 deepseek_v3 deepseek_v32 deepseek_v4 diffllama doge dots1 ergo ernie4_5
    ernie4_5_moe exaone exaone4 exaone_moe falcon flex_olmo flint fuyu gemma gemma2 gemma3 gemma3_text gemma3n
    gemma3n_text gemma4 gemma4_text gemma4_unified gemma4_unified_text glm glm4 glm4_moe glm4_moe_lite glm_moe_dsa
    got_ocr2 gpt-sw3 gpt2 gpt_bigcode gpt_neo gpt_neox gpt_neox_japanese gpt_oss gptj granite granite_swa granitemoe
    granitemoe_swa granitemoeshared helium hrm_text hunyuan_v1_dense hunyuan_v1_moe hy_v3 hy_v4 hyperclovax internlm3
    iquestcoder jais2 jetmoe kolibri1 laguna llama llama4 llama4_text llava longcat_flash mellum mimo_v2_flash
    minicpm3 minicpm5_moe minimax_m2 minimax_m3_vl_text ministral ministral3 mistral mistral3 mistral4 mixtral mllama
    modernbert-decoder mpt nanochat nemotron olmo olmo2 olmo3 olmoe opt param2moe persimmon phi phi3 phi4_multimodal
    phimoe qwen2 qwen2_moe qwen3 qwen3_moe sarvam_mla sarvam_moe seed_oss smollm3 solar_open stablelm starcoder2
    vaultgemma xglm youtu
    """
)
"""Decoders whose cache can be padded on the left, copied to a prompt's samples and continued by several tokens."""
RECURRENT = _names(
    """
    bailing_hybrid bamba falcon_h1 falcon_mamba granitemoehybrid inkling_text jamba kimi_linear lara_mini lfm2
    lfm2_moe lfm3 mamba mamba2 nemotron_h olmo_hybrid qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen3_next
    qwen4 qwen4_moe qwen4_moe_text qwen4_text zamba zamba2 zaya
    """
)
"""Decoders with a recurrent state that can be padded and copied. Their options are scored without a cache."""
MASKS_PROMPT_ONLY = _names("falcon_mamba mamba")
"""These multiply their new tokens by the whole mask, so they must get none after the prompt."""
SEQ2SEQ = _names(
    """
    bart bigbird_pegasus blenderbot blenderbot-small led longt5 m2m_100 marian mbart mt5 mvp pegasus pegasus_x plbart
    seamless_m4t seamless_m4t_v2 t5 t5gemma t5gemma2 umt5
    """
)
"""Encoder-decoders whose cache can be copied and continued."""

_MISWRITTEN = _names(
    """
    bart bigbird_pegasus blenderbot blenderbot-small falcon_mamba git mamba marian mbart mvp pegasus plbart
    prophetnet roformer trocr whisper
    """
)
"""As decoders alone, these got wrong text from version 1 of the decoding."""
_MISSCORED = _names(
    """
    camembert data2vec-text falcon_mamba fsmt jamba mamba moshi roberta roberta-prelayernorm xlm-roberta
    xlm-roberta-xl xmod zamba
    """
)
"""These got wrong likelihoods from version 1 of the decoding."""
_SEEING_AHEAD = _names("cpmant paligemma xlnet")
"""A plain pass of these networks lets a token see the ones after it."""


def writes_in_batches(config: Any, longest: int) -> bool:
    """`longest` is the most tokens that a row may come to hold, with its prompt."""
    if config.is_encoder_decoder:
        return config.model_type in SEQ2SEQ
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope" and longest > rope["original_max_position_embeddings"]:
        return False  # The longest row would switch the positions of all the others to the long scale.
    return config.model_type in ATTENTION or config.model_type in RECURRENT


def scores_from_cache(config: Any, longest: int) -> bool:
    return writes_in_batches(config, longest) and config.model_type not in RECURRENT


def was_miswritten(config: Any) -> bool:
    return config.model_type in _MISWRITTEN and not config.is_encoder_decoder


def was_misscored(config: Any) -> bool:
    return config.model_type in _MISSCORED


def is_encoder(config: Any) -> bool:
    """Whether the model only reads text, as BERT does."""
    from transformers.models.auto import modeling_auto as known

    is_decoder = config.is_encoder_decoder or getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    has_mask_head = any(each.endswith("ForMaskedLM") for each in config.architectures or ())
    masked = {*known.MODEL_FOR_MASKED_LM_MAPPING_NAMES, "bert-generation"}
    return not is_decoder and (has_mask_head or config.model_type in masked)


def writer_class(name: str, config: Any) -> str:
    """The auto class of transformers that loads the model with its head for text."""
    from transformers.models.auto import modeling_auto as known

    kind = config.model_type
    if is_encoder(config):
        raise InputError(
            f"{name} is an encoder and cannot write text. The probes can read its vectors, and "
            "`harness train` can teach it a task such as idioms"
        )
    if kind in _SEEING_AHEAD:
        raise InputError(f"{name}: a {kind} model does not read from left to right alone. {SERVE_IT}")
    if config.is_encoder_decoder:
        if kind in known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
            return "AutoModelForSeq2SeqLM"
    elif kind in known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return "AutoModelForCausalLM"
    elif kind in known.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        return "AutoModelForImageTextToText"
    raise InputError(f"{name}: transformers has no class in which a {kind} model answers text with text. {SERVE_IT}")
