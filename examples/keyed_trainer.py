"""transformers' Trainer, with dropout that does not depend on the micro-batch."""

import tempfile
from typing import Any

import torch
import transformers as hf

import opake.torch
from opake.random import fold_in, key

ROOT = key(42)


class KeyedTrainer(hf.Trainer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.noise = opake.torch.keyed(self.model, fold_in(ROOT, "noise"))

    def compute_loss(self, model: Any, inputs: dict[str, Any], **options: Any) -> Any:
        with self.noise(step=self.state.global_step, rows=inputs.pop("id")):
            return super().compute_loss(model, inputs, **options)


def trained(micro_batch: int) -> torch.Tensor:
    sizes = {"vocab_size": 50, "n_embd": 16, "n_layer": 2, "n_head": 2}
    config = hf.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    model = opake.torch.init_(hf.GPT2LMHeadModel(config), fold_in(ROOT, "init"))
    texts = [[n + 1, n + 2, 49 - n] for n in range(16)]
    data = [{"id": n, "input_ids": text, "labels": text} for n, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = hf.TrainingArguments(
            folder,
            per_device_train_batch_size=micro_batch,
            gradient_accumulation_steps=8 // micro_batch,
            optim="sgd",
            learning_rate=0.1,
            remove_unused_columns=False,  # This keeps the ids.
            use_cpu=True,
            disable_tqdm=True,
        )
        KeyedTrainer(model, arguments, train_dataset=data).train()
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def main() -> None:
    print(f"The weights differ by {(trained(8) - trained(2)).abs().max():.1e}")


if __name__ == "__main__":
    main()
