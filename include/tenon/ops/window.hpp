/// The options of convolutions and pools, such as `stride<2>` and `same`, and the sizes that follow from them.
///
/// An option with one number applies it to every spatial axis; with two, they are height and width.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tenon/core/dims.hpp>
#include <tenon/graph/kernel.hpp>
#include <tenon/kernels/window.hpp>
#include <tenon/ops/option.hpp>

namespace tenon {

template <int... N>
struct KernelSize {};
template <int... N>
struct Stride {};
template <int... N>
struct Dilation {};
template <int... N>
struct Padding {};
template <int... N>
struct OutputPadding {};
template <int N>
struct Groups {};
struct Same {};
struct CeilMode {};
struct ExcludePadding {};

/// A rectangular kernel or window: `conv2d<8, kernel<3, 5>>`.
template <int... N>
inline constexpr KernelSize<N...> kernel{};

template <int... N>
inline constexpr Stride<N...> stride{};

template <int... N>
inline constexpr Dilation<N...> dilation{};

/// On both sides of each axis, or with two numbers an axis, before and after: `padding<top, bottom, left, right>`.
template <int... N>
inline constexpr Padding<N...> padding{};

/// Extra rows or columns at the end of a transposed convolution's output, fewer than its stride.
template <int... N>
inline constexpr OutputPadding<N...> output_padding{};

template <int N>
inline constexpr Groups<N> groups{};

/// TensorFlow's rule: the output is the input over the stride, rounded up, and an odd pad's extra goes after.
inline constexpr Same same{};
inline constexpr Padding<0> valid{};

/// A pool keeps a last window that overhangs the input.
inline constexpr CeilMode ceil_mode{};

/// An average pool divides by the values it read. `same` implies it.
inline constexpr ExcludePadding exclude_padding{};

namespace detail {

/// Always has two axes; a one-dimensional window has height 1.
struct Window {
  enum class Pad : std::uint8_t { half, given, same, causal };

  int rank = 2;
  int taps[2]{1, 1};
  int stride[2]{1, 1};
  int dilation[2]{1, 1};
  int before[2]{};
  int after[2]{};
  int extra[2]{};
  int groups = 1;
  Pad pad = Pad::half;
  bool rounds_up = false;
  bool skips_padding = false;
  bool is_valid = true;

  /// Later options override earlier ones.
  template <class... Option>
  static constexpr Window of(int rank, Option... options) {
    Window window{.rank = rank};
    (window.set(options), ...);
    return window;
  }

  template <int... N>
  constexpr void set(KernelSize<N...>) {
    set_each(taps, {N...}, 1);
  }

  template <int... N>
  constexpr void set(Stride<N...>) {
    set_each(stride, {N...}, 1);
  }

  template <int... N>
  constexpr void set(Dilation<N...>) {
    set_each(dilation, {N...}, 1);
  }

  template <int... N>
  constexpr void set(Padding<N...>) {
    pad = Pad::given;
    if (sizeof...(N) != 2 * static_cast<std::size_t>(rank)) {
      set_each(before, {N...}, 0);
      set_each(after, {N...}, 0);
      return;
    }
    int side = 4 - 2 * rank;
    for (const int size : std::initializer_list<int>{N...}) {
      (side % 2 == 0 ? before : after)[side / 2] = size;
      is_valid = is_valid && size >= 0;
      ++side;
    }
  }

  template <int... N>
  constexpr void set(OutputPadding<N...>) {
    set_each(extra, {N...}, 0);
  }

  template <int N>
  constexpr void set(Groups<N>) {
    groups = std::max(N, 1);
    is_valid = is_valid && N > 0;
  }

  constexpr void set(Same) { pad = Pad::same; }
  constexpr void set(Causal) { pad = Pad::causal; }
  constexpr void set(CeilMode) { rounds_up = true; }
  constexpr void set(ExcludePadding) { skips_padding = true; }
  constexpr void set(NoBias) {}

  /// A plain number is the kernel's size.
  template <class Option>
  constexpr void set(Option option) {
    if constexpr (Integer<Option>) {
      set_each(taps, {static_cast<int>(option)}, 1);
    } else {
      is_valid = false;
    }
  }

  constexpr Index span(int axis) const { return Index{taps[axis] - 1} * dilation[axis] + 1; }

  /// `same` depends on the input's size, and is not covered.
  constexpr Index padding_before(int axis) const {
    return pad == Pad::half ? taps[axis] / 2 : pad == Pad::causal ? span(axis) - 1 : before[axis];
  }
  constexpr Index padding_after(int axis) const {
    return pad == Pad::half ? taps[axis] / 2 : pad == Pad::causal ? 0 : after[axis];
  }

  /// The spatial size of shape `x` along `axis`.
  template <class Size>
  constexpr Size size_along(const Axes<Size>& x, int axis) const {
    return axis + rank < 2 ? Size(1) : x[axis - 3];
  }

  /// [taps..., rows, columns]
  constexpr Dims filter_dims(const Dim& rows, const Dim& columns) const {
    return rank == 1 ? Dims{taps[1], rows, columns} : Dims{taps[0], taps[1], rows, columns};
  }

  constexpr const char* objection_to(const Dims& x) const {
    if (!is_valid) return "an option is unknown or out of range";
    if (x.rank == rank + 2) return nullptr;
    return rank == 1 ? "the input must be [batch, length, channels]"
                     : "the input must be [batch, height, width, channels]";
  }

  /// The sizes of a transposed convolution: those from which `slide_over` would give `x`.
  constexpr Verdict spread_over(const Dims& x) const {
    if (const char* objection = objection_to(x)) return objection;
    if (rounds_up || skips_padding || pad == Pad::causal) return "takes no causal, ceil_mode or exclude_padding";
    Dims result = x;
    for (int axis = 2 - rank; axis < 2; ++axis) {
      if (extra[axis] >= (pad == Pad::same ? 1 : stride[axis]))
        return "output_padding must be less than the stride, and 0 with same";
      const Index tail = pad == Pad::same ? stride[axis] : span(axis) - before[axis] - after[axis] + extra[axis];
      result[axis - 3] = (x[axis - 3] - 1) * stride[axis] + tail;
      if (x[axis - 3] == 0 || result[axis - 3].is_below(1)) return "the input or the output is empty";
    }
    return result;
  }

  /// [images, sizes..., channels] -> [images, outputs..., channels]
  constexpr Verdict slide_over(const Dims& x) const {
    if (const char* objection = objection_to(x)) return objection;
    if (extra[0] + extra[1] > 0) return "output_padding is for transposed convolutions";
    Dims result = x;
    for (int axis = 2 - rank; axis < 2; ++axis) {
      const Dim& size = x[axis - 3];
      const Index step = stride[axis];
      const Index room = pad == Pad::same ? -1 : padding_before(axis) + padding_after(axis) - span(axis);
      // In ceiling mode a last window counts only if it starts inside the input or its leading pad.
      const Index reach = rounds_up && pad != Pad::same ? std::min(room + step - 1, padding_before(axis) - 1) : room;
      const bool empty_stream = size == 0 && (pad == Pad::same || pad == Pad::causal);
      if ((size + reach).is_below(0) && !empty_stream) return "the window is larger than the input";
      result[axis - 3] = (size + reach) / step + 1;
    }
    return result;
  }

  [[gnu::noinline]] Sliding sliding(const Extents& input, const Extents& output) const {
    return {input[0], slide(0, size_along(input, 0), size_along(output, 0)),
            slide(1, size_along(input, 1), size_along(output, 1)), input[-1]};
  }

  [[gnu::cold]] void describe(AttributeSink& sink) const {
    sink.add("kernel", {taps[0], taps[1]});
    sink.add("stride", {stride[0], stride[1]});
    sink.add("dilation", {dilation[0], dilation[1]});
    sink.add("padding", {padding_before(0), padding_after(0), padding_before(1), padding_after(1)});
    sink.add("same", {pad == Pad::same});
    sink.add("ceil_mode", {rounds_up});
    sink.add("output_padding", {extra[0], extra[1]});
    sink.add("exclude_padding", {skips_padding || pad == Pad::same});
    sink.add("groups", {groups});
  }

  constexpr void set_each(int (&field)[2], std::initializer_list<int> sizes, int least) {
    const bool fits = sizes.size() == 1 || sizes.size() == static_cast<std::size_t>(rank);
    is_valid = is_valid && fits && std::min(sizes) >= least;
    if (!is_valid) return;
    field[1] = *(sizes.end() - 1);
    if (rank == 2) field[0] = *sizes.begin();
  }

  Slide slide(int axis, Index input, Index output) const {
    const Index same_before = std::max<Index>(0, (output - 1) * stride[axis] + span(axis) - input) / 2;
    return {input,        output,         taps[axis],
            stride[axis], dilation[axis], pad == Pad::same ? same_before : padding_before(axis)};
  }
};

}  // namespace detail
}  // namespace tenon
