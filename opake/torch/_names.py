"""The names of a model's parts, which stay the same however it is wrapped."""

#: What torch.compile, activation checkpointing and FSDP put into names.
_WRAPPERS = "_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"


def unwrapped(path: str) -> str:
    return ".".join([step for step in path.split(".") if step not in _WRAPPERS])
