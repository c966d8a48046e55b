"""Trains tiny models under `keyed`. As a program, it is one rank of two."""

import sys

import torch
import torch.distributed as dist
import transformers as hf
from torch import nn

from opake.random import key
from opake.torch import init_, keyed

KEY, VOCABULARY = key(42), 19
SAMPLES = [(torch.arange(3 + 5 * n % 7) * (n + 2)) % (VOCABULARY - 1) + 1 for n in range(8)]


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, 8), nn.Linear(8, VOCABULARY)
        self.body = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)

    def forward(self, input_ids, attention_mask):
        x, kinds = self.embedding(input_ids), ("src", "tgt", "memory")
        masks = {f"{kind}_key_padding_mask": attention_mask == 0 for kind in kinds}
        return (self.head(self.body(x, x, **masks)),)


def gpt2():
    sizes = {"n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 16}
    tokens = {"vocab_size": VOCABULARY, "bos_token_id": 1, "eos_token_id": None}
    return hf.GPT2LMHeadModel(hf.GPT2Config(**tokens, **sizes, use_cache=False))


def distilbert():
    sizes = {"dim": 8, "n_layers": 2, "n_heads": 2, "hidden_dim": 16}
    return hf.DistilBertForMaskedLM(hf.DistilBertConfig(vocab_size=VOCABULARY, **sizes))


def llama():
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "attention_dropout": 0.2}
    return hf.LlamaForCausalLM(
        hf.LlamaConfig(vocab_size=VOCABULARY, **sizes, **heads, use_cache=False)
    )


MODELS = {make.__name__: make for make in (gpt2, distilbert, llama, Translator)}


def fresh(name):
    return init_(MODELS[name]().double(), KEY).train()


def train(model, batches, steps=range(3), scale=1):
    """Each step goes through all the batches, which are lists of ids."""
    noise, optimizer = keyed(model, KEY), torch.optim.SGD(model.parameters(), lr=0.01)
    for step in steps:
        for ids in batches:
            tokens = nn.utils.rnn.pad_sequence([SAMPLES[n] for n in ids], batch_first=True)
            with noise(step=step, rows=ids):
                logits = model(input_ids=tokens, attention_mask=(tokens > 0).long())[0]
            loss = nn.functional.cross_entropy(logits.mT, tokens, ignore_index=0, reduction="sum")
            (scale * loss).backward()
        optimizer.step()
        optimizer.zero_grad()
    return nn.utils.parameters_to_vector(model.parameters()).detach()


if __name__ == "__main__":
    folder, rank = sys.argv[1], int(sys.argv[2])
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    batches = [[rank, rank + 2], [rank + 4, rank + 6]]
    weights = {
        name: train(nn.parallel.DistributedDataParallel(fresh(name)), batches, scale=2)
        for name in MODELS
    }
    torch.save(weights, f"{folder}/{rank}.pt")
    dist.destroy_process_group()
