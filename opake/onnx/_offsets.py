"""Feeds random nodes their offsets, so that each iteration of a loop has a stream of its own."""

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from opake.onnx import _graphs
from opake.onnx._builder import Builder
from opake.onnx._graphs import Names, refusal, subgraphs, walk
from opake.onnx._operators import input_name, offset_position, set_offset, settings
from opake.onnx._sites import Selector, Site

# Run r's iterations take consecutive offsets from r * RUN_STRIDE. It is 2^64 over the golden ratio,
# nudged so that its continued fraction stays small to the end. Hence two (run, iteration) pairs can
# meet only if the product of their two distances is over 2^61. Part of the stream.
RUN_STRIDE = 0x9E3779B97F4A8603

# Before it, Constant has no integers, and Scan has a batch axis.
_OLDEST_OPSET = 9


def feed_offsets(
    graph: GraphProto, opset: int, run: str, selected: Selector, per_row: bool
) -> None:
    """Give the selected nodes offsets made from the value named `run`, or from 0 if it is empty."""
    feeder = _Feeder(Names(graph), opset, selected, [None] * per_row)
    feeder.feed(graph, run, None)
    if feeder.first_count is not None:
        builder = Builder(feeder.names)
        number = builder.named(run, np.int64) if run else builder.constant(0, np.int64)
        stride = builder.constant(RUN_STRIDE, np.uint64)
        first = builder.named(feeder.first_count, np.uint64)
        builder.write("Mul", [number.cast(np.uint64), stride], [first])
        _graphs.insert_nodes(graph, 0, builder.nodes)


def spread_offset(site: Site, names: Names) -> None:
    """Let a single offset stand for every row of a node, as a default must."""
    node, builder = site.node, Builder(names)
    if shape := settings(node.op_type, node.attribute).get("shape"):
        rows = builder.constant(shape[:1], np.int64)
    else:
        rows = builder.named(node.input[0], object).shape()
        rows = rows.apply("Gather", [0])
    offset = builder.named(input_name(node, offset_position(node.op_type)), np.int64)
    set_offset(node, offset.apply("Expand", rows).name)
    _graphs.insert_nodes(site.graph, list(site.graph.node).index(node), builder.nodes)


class _Feeder:
    """Threads one counter through each nest of loops. It is unsigned, so that it may wrap."""

    def __init__(self, names: Names, opset: int, selected: Selector, shape: list[None]) -> None:
        self._shape = shape
        self.names = names
        self.first_count: str | None = None
        self._opset = opset
        self._selected = selected

    def feed(self, graph: GraphProto, offset: str, count: str | None) -> str | None:
        """`count` names the next unused offset, or is None outside loops. Returns its successor."""
        for node in graph.node:
            if self._selected(node):
                set_offset(node, offset)
            elif inner := next(filter(self._selected, walk([node])), None):
                kind = node.op_type if node.domain in _graphs.STANDARD_DOMAINS else None
                if kind == "If":
                    count = self._feed_branches(node, offset, count)
                elif kind not in ("Loop", "Scan"):
                    raise refusal(
                        inner, f"it is inside {_graphs.describe(node)}, not If, Loop or Scan"
                    )
                elif self._opset < _OLDEST_OPSET:
                    raise refusal(inner, f"inside a loop, it needs opset {_OLDEST_OPSET} or later")
                elif count is None:
                    self.first_count = self.first_count or self.names.fresh()
                    self._feed_loop(node, self.first_count)
                else:
                    count = self._feed_loop(node, count)
        return count

    def _feed_branches(self, node: NodeProto, offset: str, count: str | None) -> str | None:
        branches = list(subgraphs(node))
        ends = [self.feed(branch, offset, count) for branch in branches]
        if all(end == count for end in ends):
            return count
        for branch, end in zip(branches, ends, strict=True):
            name = self.names.fresh()
            branch.node.append(helper.make_node("Identity", [str(end)], [name]))
            branch.output.append(
                helper.make_tensor_value_info(name, TensorProto.UINT64, self._shape)
            )
        after = self.names.fresh()
        node.output.append(after)
        return after

    def _feed_loop(self, node: NodeProto, count: str) -> str:
        """Add the counter as the loop's first state, which shifts no other input's role."""
        body = next(subgraphs(node))
        builder = Builder(self.names)
        current = builder.fresh(np.uint64)
        offset, following = current.cast(np.int64), current + 1
        _graphs.insert_nodes(body, 0, builder.nodes)
        end = builder.named(str(self.feed(body, offset.name, following.name)), np.uint64)
        # A Loop's states follow its trip count and condition, and its body's own condition.
        input_at, output_at = (2, 1) if node.op_type == "Loop" else (0, 0)
        node.input.extend([""] * (input_at - len(node.input)))
        node.input.insert(input_at, count)
        body.input.insert(input_at, current.info(self._shape))
        body.output.insert(output_at, end.info(self._shape))
        after = self.names.fresh()
        node.output.insert(0, after)
        return after
