"""The models of the tests of vectors, and their oracle."""

import torch

BERT, GPT2 = "google-bert/bert-base-uncased", "distilbert/distilgpt2"


def plain(name, sentence):
    """[token, layer, dimension], straight from transformers."""
    from transformers import AutoModel, AutoTokenizer

    inputs = AutoTokenizer.from_pretrained(name)(sentence, return_tensors="pt")
    with torch.inference_mode():
        return torch.stack(AutoModel.from_pretrained(name)(**inputs, output_hidden_states=True).hidden_states, 2)[
            0
        ].numpy()
