"""The seven operators, and how a node spells them."""

from collections.abc import Iterable
from typing import Any

from onnx import AttributeProto, ModelProto, NodeProto, defs, helper

from opake.exceptions import ConfigurationError
from opake.onnx._graphs import STANDARD_DOMAINS, import_opset, opset_entry
from opake.random import RngKey

DOMAIN = "ai.opake"
#: Version 2 lets `offset` hold an entry for each row.
VERSIONS = 1, 2
ROW_RULE = "offset must be a scalar, or have an entry for each row of the output"
UNSPECIFIED = b"unspecified"
PHILOX = b"philox4x32_10"

# Every version extends the operators of this opset, whatever later ones do.
EXTENDED_OPSET = 22
STANDARD = {
    name: defs.get_schema(name, EXTENDED_OPSET, "")
    for name in (
        "RandomUniform",
        "RandomUniformLike",
        "RandomNormal",
        "RandomNormalLike",
        "Bernoulli",
        "Multinomial",
        "Dropout",
    )
}
ADDED_ATTRIBUTES = ("generator", "seed_int64")


def is_operator(node: NodeProto) -> bool:
    return node.op_type in STANDARD and node.domain in (DOMAIN, *STANDARD_DOMAINS)


def is_philox(node: NodeProto) -> bool:
    return is_operator(node) and any(
        attribute.name == "generator" and attribute.s == PHILOX for attribute in node.attribute
    )


def is_extended(node: NodeProto) -> bool:
    """Whether it is in our domain, or in the standard one but spelled as the proposal has it."""
    return is_operator(node) and (
        node.domain == DOMAIN
        or len(node.input) > offset_position(node.op_type)
        or any(attribute.name in ADDED_ATTRIBUTES for attribute in node.attribute)
    )


def offset_position(op_type: str) -> int:
    return len(STANDARD[op_type].inputs)


def input_name(node: NodeProto, position: int) -> str:
    """It is empty for an omitted input."""
    return node.input[position] if position < len(node.input) else ""


def set_offset(node: NodeProto, name: str) -> None:
    """Feed a node the named offset, or none if the name is empty."""
    position = offset_position(node.op_type)
    node.input[:] = [*(input_name(node, index) for index in range(position)), name]
    while node.input and not node.input[-1]:
        del node.input[-1]


def remove_attributes(node: NodeProto, names: Iterable[str]) -> None:
    for attribute in [attribute for attribute in node.attribute if attribute.name in names]:
        node.attribute.remove(attribute)


def make_standard(node: NodeProto) -> None:
    node.domain = ""
    set_offset(node, "")
    remove_attributes(node, ADDED_ATTRIBUTES)


def settings(op_type: str, attributes: Iterable[AttributeProto]) -> dict[str, Any]:
    """The attributes' values, with the defaults of those left out."""
    standard = STANDARD[op_type].attributes.items()
    defaults = {name: each.default_value for name, each in standard if each.default_value.type}
    given = defaults | {attribute.name: attribute for attribute in attributes}
    return {"generator": UNSPECIFIED} | {
        name: helper.get_attribute_value(attribute) for name, attribute in given.items()
    }


def key_of(values: dict[str, Any]) -> RngKey | None:
    """The key that these settings name, or None if their generator is unspecified."""
    generator = values["generator"]
    if generator == UNSPECIFIED:
        return None
    if generator != PHILOX:
        shown = generator.decode(errors="replace") if isinstance(generator, bytes) else generator
        raise ConfigurationError(
            f"generator must be 'unspecified' or 'philox4x32_10', not {shown!r}"
        )
    if not isinstance(values.get("seed_int64"), int):
        raise ConfigurationError("generator 'philox4x32_10' requires the integer seed_int64")
    if "seed" in values:
        raise ConfigurationError("generator 'philox4x32_10' forbids seed; it takes seed_int64")
    return RngKey(values["seed_int64"])


def check_version(model: ModelProto) -> None:
    for owner in (model, *model.functions):
        entry = opset_entry(owner, DOMAIN)
        if entry is not None and entry.version not in VERSIONS:
            raise ConfigurationError(
                f"model imports version {entry.version} of {DOMAIN}, "
                f"but this release of opake knows only versions 1 and 2"
            )


def version_in(model: ModelProto) -> int:
    entry = opset_entry(model, DOMAIN)
    return 1 if entry is None else int(entry.version)


def import_domain(model: ModelProto, version: int) -> None:
    """At least this version. A later one gives an earlier one's nodes the same values."""
    version = max(version, import_opset(model, DOMAIN, version))
    for owner in (model, *model.functions):
        if entry := opset_entry(owner, DOMAIN):
            entry.version = version


def drop_domain(model: ModelProto) -> None:
    """Remove the imports of our domain, which nothing uses any more."""
    for owner in (model, *model.functions):
        if entry := opset_entry(owner, DOMAIN):
            owner.opset_import.remove(entry)
