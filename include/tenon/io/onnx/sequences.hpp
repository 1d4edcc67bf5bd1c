/// Export rules for ops over sequences: LSTM, GRU and attention.
#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/onnx/translation.hpp>

namespace tenon::detail::onnx {

/// [..., gates * units] -> [1, gates * units, ...], with the gates in ONNX's order. Runtimes fold this away.
inline Name gate_weights(Translation& t, const Node& weights, const Integers& gates) {
  const Name rows = weights.dims.rank == 2 ? t.transpose(t.value_of(weights), {1, 0}) : t.value_of(weights);
  const std::vector<Name> parts = t.split(rows, static_cast<int>(gates.size()), 0);
  std::vector<Name> ordered;
  for (const Index gate : gates) ordered.push_back(parts[gate]);
  return t.unsqueeze(t.concat(ordered, 0), {0});
}

/// ONNX Runtime aborts on an empty batch or time axis, so those are padded to one row, which is then removed.
inline Value recurrence(Translation& t, std::string_view type, const Integers& gates, int states) {
  const auto weights = [&](int operand) { return gate_weights(t, t.operand(operand), gates); };
  const Dim& examples = t.operand(0).dims[0];
  const Dim& steps = t.operand(0).dims[1];
  const bool has_state = t.flag("has_state");
  Name lengths;
  if (t.flag("has_lengths")) {
    lengths = t.cast(t.input(t.arity() - 1), dtype<std::int32_t>);
  } else if (t.may_be_zero(steps)) {
    lengths = t.cast(t.add("Expand", {t.sizes.size(steps), t.sizes.size(examples)}), dtype<std::int32_t>);
  }

  const Name x = t.pad_if_empty(t.pad_if_empty(t.input(0), 3, 0, examples), 3, 1, steps);
  std::vector<Name> inputs{t.transpose(x, {1, 0, 2}), weights(1), weights(2), t.concat({weights(3), weights(4)}, 1),
                           lengths.empty() ? "" : t.pad_if_empty(lengths, 1, 0, examples)};
  if (has_state) {
    const Name initial_state = t.unsqueeze(t.pad_if_empty(t.input(5), 2, 0, examples), {0});
    for (const Name& part : t.split(initial_state, states, 2)) inputs.push_back(part);
  }
  Settings settings{{"hidden_size", t.fixed(t.operand(2).dims[0])},
                    {"direction", std::string(t.flag("backwards") ? "reverse" : "forward")}};
  if (type == "GRU") settings.push_back({"linear_before_reset", Index{1}});
  const std::vector<Name> results = t.add_several(type, 1 + states, inputs, settings);

  Name final_state = t.remove_padding(t.squeeze(t.concat({results.begin() + 1, results.end()}, 2), {0}), 0, examples);
  if (has_state && !lengths.empty()) {  // ONNX Runtime clears the state of an empty sequence
    const Name is_empty = t.add("Equal", {t.unsqueeze(lengths, {1}), t.typed_scalar<std::int32_t>(0)});
    final_state = t.add("Where", {is_empty, t.input(5), final_state});
  }
  t.tails[&t.node()] = final_state;
  const Name outputs = t.transpose(t.squeeze(results[0], {1}), {1, 0, 2});
  return t.remove_padding(t.remove_padding(outputs, 0, examples), 1, steps);
}

inline Value last_step_of(Translation& t) {
  if (t.arity() == 1) return t.add("Gather", {t.input(0), t.integer(-1)}, {{"axis", Index{1}}});
  const Dims& dims = t.node().dims;
  const Name last = t.unsqueeze(t.reject_negative(t.add("Sub", {t.indices(1), t.integer(1)})), {1, 2});
  const Name indices = t.add("Expand", {last, t.sizes.shape({dims[0], 1, dims[1]})});
  return t.squeeze(t.add("GatherElements", {t.input(0), indices}, {{"axis", Index{1}}}), {1});
}

/// Which keys each query sees, in a shape that broadcasts to [batch, heads, queries, keys]; empty for all.
inline Name visible_keys(Translation& t, const Dim& queries, const Dim& keys) {
  Name mask;
  if (t.flag("has_mask")) {
    const int last = t.arity() - 1;
    mask = t.unsqueeze(t.input(last), t.operand(last).dims.rank == 2 ? Integers{1, 2} : Integers{1});
  }
  if (!t.flag("causal")) return mask;
  Name last_keys = t.positions(queries);
  if (t.flag("causal_lower_right"))
    last_keys = t.add("Add", {last_keys, t.add("Sub", {t.sizes.size(keys), t.sizes.size(queries)})});
  const Name earlier = t.add("LessOrEqual", {t.positions(keys), t.unsqueeze(last_keys, {1})});
  return mask.empty() ? earlier : t.add("And", {mask, earlier});
}

inline Value dot_product_attention(Translation& t) {
  const bool joined = t.flag("joined");
  const Index heads = t.number("heads");
  const Dims& q_dims = t.operand(0).dims;
  std::vector<Name> qkv = joined ? t.split(t.input(0), 3, 2) : std::vector{t.input(0), t.input(1), t.input(2)};
  if (q_dims.rank == 3) {
    for (int i = 0; i < 3; ++i) {
      // Every size is explicit, because a runtime cannot infer one for an empty batch.
      const Dims& dims = t.operand(joined ? 0 : i).dims;
      const Name head_width = t.add("Div", {t.sizes.size(dims[2]), t.integer(joined ? 3 * heads : heads)});
      const Name shape = t.concat({t.sizes.size(dims[0]), t.sizes.size(dims[1]), t.integers({heads}), head_width}, 0);
      qkv[i] = t.transpose(t.add("Reshape", {qkv[i], shape}, {{"allowzero", Index{1}}}), {0, 2, 1, 3});
    }
  }

  const Name width = t.cast(t.sizes.size(q_dims[-1]), t.node().dtype);
  const Name depth = t.add("Div", {width, t.constant(static_cast<double>(joined ? 3 * heads : heads))});
  Name scores = t.add("MatMul", {qkv[0], t.transpose(qkv[1], {0, 1, 3, 2})});
  scores = t.add("Div", {scores, t.add("Sqrt", {depth})});
  const Name visible = visible_keys(t, q_dims[-2], t.operand(joined ? 0 : 1).dims[-2]);
  if (!visible.empty()) scores = t.add("Where", {visible, scores, t.constant(std::numeric_limits<float>::lowest())});
  Name weights = t.add("Softmax", {scores}, {{"axis", Index{-1}}});
  if (t.flag("has_mask")) weights = t.add("Where", {visible, weights, t.constant(0)});  // for a query that sees no key

  const Name mixed = t.add("MatMul", {weights, qkv[2]});
  if (q_dims.rank == 4) return mixed;
  return t.reshape(t.transpose(mixed, {0, 2, 1, 3}), t.node().dims);
}

inline void add_sequence_rules(Rules& rules) {
  // Input, forget, candidate, output here; input, output, forget, candidate there. A GRU's first two swap.
  rules["lstm"] = [](Translation& t) { return recurrence(t, "LSTM", {0, 3, 1, 2}, 2); };
  rules["gru"] = [](Translation& t) { return recurrence(t, "GRU", {1, 0, 2}, 1); };
  rules["bundle_head"] = [](Translation& t) { return t.held(t.operand(0)); };
  rules["bundle_tail"] = [](Translation& t) { return Value(t.tails.at(&t.operand(0))); };
  rules["last_step"] = last_step_of;
  rules["attention"] = dot_product_attention;
}

}  // namespace tenon::detail::onnx
