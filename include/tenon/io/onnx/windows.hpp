/// Export rules for ops that slide over images or signals: convolutions, pools and upsampling.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/onnx/translation.hpp>

namespace tenon::detail::onnx {

/// A window's attributes along one spatial axis.
struct WindowAxis {
  Index kernel_size, stride, dilation, before, after, extra;
  Dim input, output;

  Index span() const { return (kernel_size - 1) * dilation + 1; }

  /// An odd pad's extra goes after.
  void share_padding(Index total) {
    before = std::max<Index>(total, 0) / 2;
    after = std::max<Index>(total, 0) - before;
  }
};

using WindowAxes = std::vector<WindowAxis>;

/// A window always describes two axes, and one over a signal uses only the second.
inline WindowAxes window_axes(Translation& t) {
  const Integers pads = t.attribute("padding");
  WindowAxes axes;
  for (int axis = 4 - t.node().dims.rank; axis < 2; ++axis) {
    axes.push_back({t.attribute("kernel").at(axis), t.attribute("stride").at(axis), t.attribute("dilation").at(axis),
                    pads.at(2 * axis), pads.at(2 * axis + 1), t.attribute("output_padding").at(axis),
                    t.operand(0).dims[axis - 3], t.node().dims[axis - 3]});
  }
  return axes;
}

inline Integers along(const WindowAxes& axes, Index WindowAxis::* field) {
  Integers values;
  for (const WindowAxis& axis : axes) values.push_back(axis.*field);
  return values;
}

/// The padding before each axis, then after each.
inline Integers list_pads(const WindowAxes& axes) {
  Integers pads = along(axes, &WindowAxis::before);
  for (const WindowAxis& axis : axes) pads.push_back(axis.after);
  return pads;
}

inline Settings window_settings(const WindowAxes& axes) {
  return {{"kernel_shape", along(axes, &WindowAxis::kernel_size)},
          {"strides", along(axes, &WindowAxis::stride)},
          {"pads", list_pads(axes)}};
}

/// With `same` or causal padding, a signal of length 0 gives one of length 0. ONNX Runtime rejects it, so the window
/// slides over one row of zeros instead, whose result is removed.
inline bool accepts_empty_signal(Translation& t) {
  if (t.node().dims.rank != 3) return false;
  const WindowAxis axis = window_axes(t).front();
  return t.may_be_zero(axis.input) && (t.flag("same") || (axis.before == axis.span() - 1 && axis.after == 0));
}

inline Name get_nonempty_size(Translation& t, const Dim& dim) {
  return t.add("Max", {t.sizes.size(dim), t.integer(1)});
}

/// Applies `slide` to the first operand. Its argument and its result have their channels first.
inline Value apply_window(Translation& t, Name (*slide)(Translation&, const Name&)) {
  if (!accepts_empty_signal(t)) return Value::with_channels_first(slide(t, t.channels_first(0)));
  const Name result = slide(t, t.pad_if_empty(t.channels_first(0), 3, 2, t.operand(0).dims[1]));
  return Value::with_channels_first(t.remove_padding(result, 2, t.node().dims[1]));
}

/// `x` has its channels first, and `pads` is in the order of `list_pads`.
inline Name pad_spatial_axes(Translation& t, const Name& x, const Name& pads, double value) {
  const int rank = t.node().dims.rank;
  const std::vector<Name> sides = t.split(pads, 2, 0);
  return t.pad(x, rank, 2, rank - 2, sides[0], sides[1], t.constant(value));
}

/// Sets the padding of `axes` for `same`. If that depends on a dynamic size, it is returned instead, for
/// `pad_spatial_axes`. `auto_pad` is no substitute: ONNX Runtime shifts a window that is shorter than its stride.
inline Name resolve_same_padding(Translation& t, WindowAxes& axes) {
  if (!t.flag("same")) return "";
  const auto is_static = [&](const WindowAxis& axis) { return axis.stride == 1 || !t.may_be_zero(axis.input); };
  if (std::ranges::all_of(axes, is_static)) {
    for (WindowAxis& axis : axes) {
      const Index overhang = t.sizes.fixed(axis.output) * axis.stride - t.sizes.fixed(axis.input);
      axis.share_padding(axis.span() - axis.stride + (axis.stride == 1 ? 0 : overhang));
    }
    return "";
  }
  std::vector<Name> totals;
  for (WindowAxis& axis : axes) {
    axis.share_padding(0);
    const Name covered = t.add("Mul", {get_nonempty_size(t, axis.output), t.integer(axis.stride)});
    const Name overhang = t.add("Sub", {covered, get_nonempty_size(t, axis.input)});
    totals.push_back(t.add("Add", {overhang, t.integer(axis.span() - axis.stride)}));
  }
  const Name total = t.add("Max", {t.concat(totals, 0), t.integer(0)});
  const Name before = t.add("Div", {total, t.integer(2)});
  return t.concat({before, t.add("Sub", {total, before})}, 0);
}

inline Name filter(Translation& t, std::string_view type, const Name& x, Settings settings) {
  const Integers outputs_first = t.node().dims.rank == 3 ? Integers{2, 1, 0} : Integers{3, 2, 0, 1};
  std::vector<Name> inputs{x, t.permuted(1, outputs_first)};
  if (t.arity() > 2) inputs.push_back(t.input(2));
  settings.push_back({"dilations", along(window_axes(t), &WindowAxis::dilation)});
  settings.push_back({"group", t.number("groups")});
  return t.add(type, inputs, settings);
}

inline Name convolve(Translation& t, const Name& x) {
  WindowAxes axes = window_axes(t);
  const Name pads = resolve_same_padding(t, axes);
  return filter(t, "Conv", pads.empty() ? x : pad_spatial_axes(t, x, pads, 0), window_settings(axes));
}

inline Value transposed_convolution(Translation& t) {
  WindowAxes axes = window_axes(t);
  if (t.flag("same")) {
    for (WindowAxis& axis : axes) {
      axis.share_padding(axis.span() - axis.stride);
      axis.extra = std::max<Index>(axis.stride - axis.span(), 0);
    }
  }
  Settings settings = window_settings(axes);
  settings.push_back({"output_padding", along(axes, &WindowAxis::extra)});
  return Value::with_channels_first(filter(t, "ConvTranspose", t.channels_first(0), settings));
}

/// `ceil_mode` as padding after each axis, because ONNX's own attribute also counts a window that starts in the
/// padding, and its shape inference then disagrees with the runtimes.
inline void pad_for_ceil_mode(const Translation& t, WindowAxes& axes) {
  if (!t.flag("ceil_mode") || t.flag("same")) return;
  for (WindowAxis& axis : axes) axis.after = std::min(axis.after + axis.stride, axis.kernel_size) - 1;
}

inline Name pool_maximum(Translation& t, const Name& x) {
  WindowAxes axes = window_axes(t);
  const Name pads = resolve_same_padding(t, axes);
  pad_for_ceil_mode(t, axes);
  const Name padded = pads.empty() ? x : pad_spatial_axes(t, x, pads, -std::numeric_limits<double>::infinity());
  return t.add("MaxPool", {padded}, window_settings(axes));
}

inline Name add_average_pool(Translation& t, const Name& x, const WindowAxes& axes, bool counts_padding = true) {
  Settings settings = window_settings(axes);
  settings.push_back({"count_include_pad", Index{counts_padding}});
  return t.add("AveragePool", {x}, settings);
}

/// One channel of ones, with the input's spatial sizes.
inline Name make_input_mask(Translation& t, const WindowAxes& axes) {
  std::vector<Name> shape{t.integers({1, 1})};
  for (const WindowAxis& axis : axes) shape.push_back(get_nonempty_size(t, axis.input));
  return t.add("Expand", {t.constant(1), t.concat(shape, 0)});
}

/// Where `count_include_pad` cannot express the divisor, the average over whole windows is divided by that of a mask
/// of the counted elements.
inline Name pool_average(Translation& t, const Name& x) {
  WindowAxes axes = window_axes(t);
  if (const Name pads = resolve_same_padding(t, axes); !pads.empty()) {
    const Name mask = pad_spatial_axes(t, make_input_mask(t, axes), pads, 0);
    return t.add("Div", {add_average_pool(t, pad_spatial_axes(t, x, pads, 0), axes), add_average_pool(t, mask, axes)});
  }
  const WindowAxes declared = axes;
  pad_for_ceil_mode(t, axes);
  const bool counts_padding = !t.flag("exclude_padding");
  const Name average = add_average_pool(t, x, axes, counts_padding);
  if (!counts_padding || list_pads(axes) == list_pads(declared)) return average;

  // The declared padding counts, and the overhang of `ceil_mode` does not.
  const Name mask = pad_spatial_axes(t, make_input_mask(t, axes), t.integers(list_pads(declared)), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i].before = 0;
    axes[i].after -= declared[i].after;
  }
  return t.add("Div", {average, add_average_pool(t, mask, axes)});
}

inline Value resize(Translation& t) {
  Integers factors(t.node().dims.rank, 1);
  factors.at(t.number("axis") + 1) = t.number("factor");
  const Name scales = t.cast(t.integers(factors), dtype<float>);
  const Settings settings{{"mode", std::string(t.flag("linear") ? "linear" : "nearest")}};
  return Value::with_channels_first(t.add("Resize", {t.channels_first(0), "", scales}, settings));
}

inline void add_window_rules(Rules& rules) {
  rules["conv1d"] = rules["conv2d"] = [](Translation& t) { return apply_window(t, convolve); };
  rules["conv1d_transpose"] = rules["conv2d_transpose"] = transposed_convolution;
  rules["max_pool"] = [](Translation& t) { return apply_window(t, pool_maximum); };
  rules["avg_pool"] = [](Translation& t) { return apply_window(t, pool_average); };
  rules["upsample"] = resize;
}

}  // namespace tenon::detail::onnx
