/// Export rules for elementwise ops.
#pragma once

#include <numbers>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/io/onnx/translation.hpp>

namespace tenon::detail::onnx {

using Operands = std::vector<Name>;

/// Applies `formula(t, operands)`, with channels first if an operand is held only that way.
template <class Formula>
Value map_operands(Translation& t, const Formula& formula) {
  const int rank = t.node().dims.rank;
  bool is_requested = false;
  bool possible = true;
  for (int i = 0; i < t.arity(); ++i) {
    const Node& operand = t.operand(i);
    is_requested = is_requested || t.held(operand).plain.empty();
    possible = possible && (operand.dims.rank <= 1 || operand.dims.rank == rank);
  }
  const bool channels_first = is_requested && possible;
  Operands x;
  for (int i = 0; i < t.arity(); ++i) {
    const int own_rank = t.operand(i).dims.rank;
    if (!channels_first || own_rank == 0) {
      x.push_back(t.input(i));
    } else if (own_rank == 1) {
      Integers spatial(rank - 2);
      std::iota(spatial.begin(), spatial.end(), 1);
      x.push_back(t.unsqueeze(t.input(i), spatial));
    } else {
      x.push_back(t.channels_first(i));
    }
  }
  const Name result = formula(t, x);
  return channels_first ? Value::with_channels_first(result) : Value(result);
}

inline void add_formula(Rules& rules, std::string_view name, Name (*formula)(Translation&, const Operands&)) {
  rules[name] = [formula](Translation& t) { return map_operands(t, formula); };
}

/// ONNX orders numbers only, so bools are compared as integers.
inline Name compare(Translation& t, std::string_view type, Operands x) {
  if (t.operand(0).dtype == dtype<bool>) {
    for (Name& operand : x) operand = t.cast(operand, dtype<std::int32_t>);
  }
  return t.add(type, x);
}

/// `Max`, `Min` or `Clip`.
inline Name apply_ordered(Translation& t, std::string_view type, Operands x) {
  for (Name& operand : x) operand = to_ordered(t, operand, t.node().dtype);
  return from_ordered(t, t.add(type, x), t.node().dtype);
}

/// ONNX has no `Neg` for unsigned integers.
inline Name negate_values(Translation& t, const Operands& x) {
  return is_unsigned(t.node().dtype) ? t.add("Sub", {t.constant(0), x[0]}) : t.add("Neg", x);
}

/// `exp(x) - 1` cancels near zero, where `tanh(x / 2) * (exp(x) + 1)` does not.
inline Name exp_minus_one(Translation& t, const Operands& x) {
  const Name half = t.add("Tanh", {t.add("Mul", {x[0], t.constant(0.5)})});
  return t.add("Mul", {half, t.add("Add", {t.add("Exp", {x[0]}), t.constant(1)})});
}

/// Scales `log(u)`, where `u` is `1 + x` rounded, by what the rounding changed.
inline Name log_one_plus(Translation& t, const Operands& x) {
  const Name one = t.constant(1);
  const Name u = t.add("Add", {x[0], one});
  const Name plain = t.add("Log", {u});
  const Name scaled = t.add("Mul", {plain, t.add("Div", {x[0], t.add("Sub", {u, one})})});
  const Name small = t.add("Where", {t.add("Equal", {u, one}), x[0], scaled});
  return t.add("Where", {t.add("Less", {x[0], one}), small, plain});
}

/// In the order of nodes that ONNX Runtime fuses.
inline Name exact_gelu(Translation& t, const Operands& x) {
  const Name erf = t.add("Erf", {t.add("Div", {x[0], t.constant(std::numbers::sqrt2)})});
  const Name doubled = t.add("Mul", {x[0], t.add("Add", {erf, t.constant(1)})});
  return t.add("Mul", {doubled, t.constant(0.5)});
}

inline Name above_zero_or(Translation& t, const Name& x, const Name& otherwise) {
  return t.add("Where", {t.add("Greater", {x, t.constant(0)}), x, otherwise});
}

/// Operand `index` as a float, if it is a scalar that the export may fix.
inline std::optional<float> stored_scalar(const Translation& t, int index) {
  const Node& node = t.operand(index);
  if (!Translation::is_stored(node) || node.dims.rank != 0 || node.dtype != dtype<float>) return std::nullopt;
  return *node.storage->read().as<float>();
}

inline void add_activation_rules(Rules& rules) {
  add_formula(rules, "gelu", exact_gelu);
  add_formula(rules, "silu",
              [](Translation& t, const Operands& x) { return t.add("Mul", {x[0], t.add("Sigmoid", x)}); });
  add_formula(rules, "leaky_relu", [](Translation& t, const Operands& x) {
    if (const auto slope = stored_scalar(t, 1)) return t.add("LeakyRelu", {x[0]}, {{"alpha", *slope}});
    return above_zero_or(t, x[0], t.add("Mul", x));
  });
  add_formula(rules, "softplus", [](Translation& t, const Operands& x) {
    if (t.node().dtype == dtype<float>) return t.add("Softplus", x);
    return t.add("Add", {t.add("Relu", x), log_one_plus(t, {t.add("Exp", {t.add("Neg", {t.add("Abs", x)})})})});
  });
  rules["prelu"] = rules["leaky_relu"];
  add_formula(rules, "elu", [](Translation& t, const Operands& x) {
    if (const auto alpha = stored_scalar(t, 1)) return t.add("Elu", {x[0]}, {{"alpha", *alpha}});
    return above_zero_or(t, x[0], t.add("Mul", {exp_minus_one(t, x), x[1]}));
  });
}

inline void add_elementwise_rules(Rules& rules) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr Pair twins[]{
      {"add", "Add"},
      {"subtract", "Sub"},
      {"multiply", "Mul"},
      {"divide", "Div"},
      {"sign", "Sign"},
      {"abs", "Abs"},
      {"reciprocal", "Reciprocal"},
      {"sqrt", "Sqrt"},
      {"pow", "Pow"},
      {"exp", "Exp"},
      {"log", "Log"},
      {"sin", "Sin"},
      {"cos", "Cos"},
      {"atan", "Atan"},
      {"erf", "Erf"},
      {"floor", "Floor"},
      {"ceil", "Ceil"},
      {"round", "Round"},
      {"relu", "Relu"},
      {"tanh", "Tanh"},
      {"sigmoid", "Sigmoid"},
      {"logical_and", "And"},
      {"logical_or", "Or"},
      {"logical_not", "Not"},
      {"less", "Less"},
      {"less_equal", "LessOrEqual"},
      {"greater", "Greater"},
      {"greater_equal", "GreaterOrEqual"},
      {"equal", "Equal"},
  };
  for (const Pair& twin : twins) {
    const auto formula = [type = twin.second](Translation& t, const Operands& x) {
      return t.node().kernel.traits().takes == Takes::anything ? compare(t, type, x) : t.add(type, x);
    };
    rules[twin.first] = [formula](Translation& t) { return map_operands(t, formula); };
  }

  add_formula(rules, "where",
              [](Translation& t, const Operands& x) { return select_values(t, x[0], x[1], x[2], t.node().dtype); });
  add_formula(rules, "negate", negate_values);
  add_formula(rules, "maximum", [](Translation& t, const Operands& x) { return apply_ordered(t, "Max", x); });
  add_formula(rules, "minimum", [](Translation& t, const Operands& x) { return apply_ordered(t, "Min", x); });
  add_formula(rules, "tan", [](Translation& t, const Operands& x) {
    return t.node().dtype == dtype<float> ? t.add("Tan", x) : t.add("Div", {t.add("Sin", x), t.add("Cos", x)});
  });
  add_formula(rules, "expm1", exp_minus_one);
  add_formula(rules, "log1p", log_one_plus);
  add_formula(rules, "cast", [](Translation& t, const Operands& x) {
    return cast_saturating(t, x[0], t.operand(0).dtype, t.node().dtype);
  });
  add_formula(rules, "square", [](Translation& t, const Operands& x) { return t.add("Mul", {x[0], x[0]}); });
  add_formula(rules, "rsqrt",
              [](Translation& t, const Operands& x) { return t.add("Reciprocal", {t.add("Sqrt", x)}); });
  add_formula(rules, "not_equal", [](Translation& t, const Operands& x) { return t.add("Not", {t.add("Equal", x)}); });
  add_formula(rules, "clip", [](Translation& t, const Operands& x) {
    if (t.operand(1).dims.rank == 0 && t.operand(2).dims.rank == 0) return apply_ordered(t, "Clip", x);
    return apply_ordered(t, "Min", {apply_ordered(t, "Max", {x[0], x[1]}), x[2]});
  });
  add_formula(rules, "is_finite", [](Translation& t, const Operands& x) {
    if (!t.operand(0).dtype.is_floating()) return t.add("Equal", {x[0], x[0]});
    return t.add("Not", {t.add("Or", {t.add("IsNaN", x), t.add("IsInf", x)})});
  });
  add_formula(rules, "subtract_shift", [](Translation& t, const Operands& x) {
    return t.add("Where", {t.add("Equal", x), t.constant(0), t.add("Sub", x)});
  });
  add_formula(rules, "log_of_base", [](Translation& t, const Operands& x) {
    const Name is_constant =
        t.add("And", {t.add("Equal", {x[0], t.constant(0)}), t.add("GreaterOrEqual", {x[1], t.constant(0)})});
    return t.add("Where", {is_constant, t.constant(0), t.add("Log", {x[0]})});
  });
  // The losses are built from these three.
  add_formula(rules, "check_probability",
              [](Translation& t, const Operands& x) { return t.add("Clip", {x[0], t.constant(0), t.constant(1)}); });
  add_formula(rules, "binary_cross_entropy", [](Translation& t, const Operands& x) {
    const auto floored_log = [&](const Name& p) { return t.add("Max", {t.add("Log", {p}), t.constant(-100)}); };
    const Name one = t.constant(1);
    const Name negative_part = t.add("Mul", {t.add("Sub", {x[1], one}), floored_log(t.add("Sub", {one, x[0]}))});
    return t.add("Sub", {negative_part, t.add("Mul", {x[1], floored_log(x[0])})});
  });
  add_formula(rules, "chain_rule", [](Translation& t, const Operands& x) {
    return t.add("Where", {t.add("Equal", {x[0], t.constant(0)}), t.constant(0), t.add("Mul", x)});
  });
  add_activation_rules(rules);
}

}  // namespace tenon::detail::onnx
