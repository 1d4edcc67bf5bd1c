/// Export rules for ops that move, pick or repeat elements.
#pragma once

#include <string>
#include <vector>

#include <tenon/io/onnx/translation.hpp>

namespace tenon::detail::onnx {

/// The op's `axis`, counted from the start of `dims`.
inline int axis_in(const Translation& t, const Dims& dims) {
  return dims.position_of(static_cast<int>(t.number("axis")));
}

inline Value permute(Translation& t) {
  const int rank = t.node().dims.rank;
  Integers order = t.attribute("order");
  if (order.empty()) order = moving_axis(rank, rank - 1, rank - 2);
  for (Index& axis : order) axis += axis < 0 ? rank : 0;
  return t.permuted(0, order);
}

inline Value measure(Translation& t) {
  return t.add(t.node().dims.rank == 0 ? "Size" : "Shape", {t.input(0)});
}

/// The exported model does not check the assertion, but it does take the new names' sizes from it.
inline Value assert_shape(Translation& t) {
  t.sizes.learn(t.input(0), t.node().dims);
  return t.held(t.operand(0));
}

inline Value spread(Translation& t) {
  const Dims& dims = t.node().dims;
  Dims kept = dims;
  const Integers axes = t.attribute("axes");
  for (const Index axis : axes) kept[static_cast<int>(axis)] = 1;
  const Name source = axes.empty() ? t.input(0) : t.reshape(t.input(0), kept);
  const Name result = t.add("Expand", {source, t.sizes.shape(dims)});
  if (!t.flag("averages")) return result;
  // An integer division would fail on an empty source.
  const auto count_elements = [&](const Name& x) { return t.cast(t.add("Size", {x}), t.node().dtype); };
  return t.add("Div", {result, t.add("Div", {count_elements(result), count_elements(source)})});
}

/// The op gives only where the part starts. The result's dims give its length.
inline Value cut(Translation& t) {
  const Dims& whole = t.operand(0).dims;
  const int axis = axis_in(t, whole);
  const bool drops_axis = t.node().dims.rank < whole.rank;
  const Index start = t.number("start");
  if (drops_axis) return t.add("Gather", {t.input(0), t.integer(start)}, {{"axis", Index{axis}}});

  const Name length = t.sizes.size(t.node().dims[axis]);
  Name first = t.integers({start});
  if (start < 0) first = t.add("Add", {first, t.sizes.size(whole[axis])});
  if (const Integers share = t.attribute("share"); !share.empty())
    first = t.add("Mul", {length, t.integers({share[0]})});
  for (int i = 1; i < t.arity(); ++i) first = t.add("Add", {first, t.sizes.size(t.operand(i).dims[axis])});
  const Name step = t.integers({t.number("step")});
  const Name end = t.add("Add", {first, t.add("Mul", {length, step})});
  return t.add("Slice", {t.input(0), first, end, t.integers({axis}), step});
}

inline Value join_parts(Translation& t, bool stacks) {
  const int axis = axis_in(t, t.node().dims);
  std::vector<Name> parts;
  for (int i = 0; i < t.arity(); ++i) parts.push_back(stacks ? t.unsqueeze(t.input(i), {axis}) : t.input(i));
  return t.concat(parts, axis);
}

inline Value pad_axis(Translation& t) {
  const int rank = t.node().dims.rank;
  const int axis = axis_in(t, t.node().dims);
  Integers widths(2 * rank, 0);
  widths[axis] = t.attribute("widths").at(0);
  widths[rank + axis] = t.attribute("widths").at(1);
  const Dtype type = t.node().dtype;
  const Dtype compute = get_compute_dtype(type);
  const Name x = convert(t, t.input(0), type, compute);
  return convert(t, t.add("Pad", {x, t.integers(widths), convert(t, t.input(1), type, compute)}), compute, type);
}

/// `ScatterElements` wants an index for every update, so the list is flattened and then repeated.
inline Value scatter_sum(Translation& t) {
  const Dims& dims = t.node().dims;
  const int axis = axis_in(t, dims);
  std::vector<Name> sizes;
  for (const Dim& dim : dims) sizes.push_back(t.sizes.size(dim));
  sizes[axis] = t.unsqueeze(t.add("Size", {t.input(1)}), {0});
  const Name updates = t.add("Reshape", {t.input(2), t.concat(sizes, 0)}, {{"allowzero", Index{1}}});
  Integers along_axis(dims.rank, 1);
  along_axis[axis] = -1;
  const Name list = t.add("Reshape", {t.checked_indices(1), t.integers(along_axis)});
  const Name indices = t.add("Expand", {list, t.add("Shape", {updates})});
  return t.add("ScatterElements", {t.input(0), indices, updates},
               {{"axis", Index{axis}}, {"reduction", std::string("add")}});
}

inline Value pick_from_rows(Translation& t) {
  const Name indices = t.unsqueeze(t.checked_indices(1), {-1});
  return t.squeeze(t.add("GatherElements", {t.input(0), indices}, {{"axis", Index{-1}}}), {-1});
}

/// By comparing, because ONNX Runtime has `OneHot` for few dtypes.
inline Value mark_one(Translation& t) {
  const Name classes = t.positions(t.node().dims[-1]);
  const Name indices = t.add("Gather", {classes, t.checked_indices(0)});  // fails for an index out of range
  return t.cast(t.add("Equal", {t.unsqueeze(indices, {-1}), classes}), t.node().dtype);
}

/// The distribution is the same, and the numbers are the runtime's own.
inline Value sample(Translation& t, bool is_normal) {
  const Name like = t.add("Expand", {t.constant(0), t.sizes.shape(t.node().dims)});
  const Name unit = t.add(is_normal ? "RandomNormalLike" : "RandomUniformLike", {like});
  const Name scale = is_normal ? t.input(1) : t.add("Sub", {t.input(1), t.input(0)});
  return t.add("Add", {t.add("Mul", {unit, scale}), t.input(0)});
}

inline void add_shape_rules(Rules& rules) {
  rules["identity"] = rules["stop_gradient"] = [](Translation& t) { return t.held(t.operand(0)); };
  rules["ensure_shape"] = assert_shape;
  rules["reshape"] = [](Translation& t) { return t.reshape(t.input(0), t.node().dims); };
  rules["transpose"] = permute;
  rules["measure"] = measure;
  rules["spread"] = spread;
  rules["broadcast_to"] = [](Translation& t) { return t.add("Expand", {t.input(0), t.sizes.shape(t.node().dims)}); };
  rules["tile"] = [](Translation& t) { return t.add("Tile", {t.input(0), t.integers(t.attribute("counts"))}); };
  rules["slice"] = rules["slice_at"] = rules["split"] = cut;
  rules["concat"] = [](Translation& t) { return join_parts(t, false); };
  rules["stack"] = [](Translation& t) { return join_parts(t, true); };
  rules["pad"] = pad_axis;
  rules["gather"] = rules["embedding"] = [](Translation& t) {
    return t.add("Gather", {t.input(0), t.checked_indices(1)}, {{"axis", t.number("axis")}});
  };
  rules["scatter_add"] = scatter_sum;
  rules["pick"] = pick_from_rows;
  rules["one_hot"] = mark_one;
  rules["random_uniform"] = [](Translation& t) { return sample(t, false); };
  rules["random_normal"] = [](Translation& t) { return sample(t, true); };
}

}  // namespace tenon::detail::onnx
