"""What is particular to each provider of an OpenAI-compatible API. docs/models.md gives the sources."""

from dataclasses import dataclass
from urllib.parse import urlsplit

OPENAI_KEY = "OPENAI_API_KEY"


@dataclass(frozen=True)
class Provider:
    hosts: tuple[str, ...] = ()
    """The host names, or the ports, by which a base URL is known to be this provider's."""
    key_variable: str = OPENAI_KEY
    limit_field: str = "max_completion_tokens"
    """The name under which its chat API applies a token limit."""
    seed_field: str | None = "seed"
    """None if it rejects a seed."""


PROVIDERS = {
    "openai": Provider(("api.openai.com",)),
    "vllm": Provider(),
    "ollama": Provider(("ollama.com", "11434"), "OLLAMA_API_KEY", "max_tokens"),
    "openrouter": Provider(("openrouter.ai",), "OPENROUTER_API_KEY", "max_tokens"),
    "together": Provider(("api.together.ai", "api.together.xyz"), "TOGETHER_API_KEY", "max_tokens"),
    "gemini": Provider(("generativelanguage.googleapis.com",), "GEMINI_API_KEY", "max_tokens", None),
    "mistral": Provider(("api.mistral.ai",), "MISTRAL_API_KEY", "max_tokens", "random_seed"),
    "deepseek": Provider(("api.deepseek.com",), "DEEPSEEK_API_KEY", "max_tokens"),
}


def provider_at(url: str) -> str:
    """The name of the provider that a base URL belongs to. An unknown server is spoken to as OpenAI is."""
    parts = urlsplit(url)
    return next(
        (name for name, each in PROVIDERS.items() if {parts.hostname, str(parts.port)} & {*each.hosts}), "openai"
    )
