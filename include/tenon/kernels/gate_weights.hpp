/// A recurrent cell's weights and biases, packed. Each gate is padded with zeros to whole vectors, so the loop from
/// one step to the next has no ragged ends.
#pragma once

#include <span>

#include <tenon/kernels/packed_matrix.hpp>

namespace tenon::detail {

template <class T, int Gates>
struct GateWeights {
  using V = simd::Vector<T>;

  const T* data;
  Index features;
  Index units;

  static constexpr Index padded(Index units) { return (units + V::width - 1) / V::width * V::width; }
  Index columns() const { return round_up(Gates * padded(units), panel_width<T>); }

  const T* input_bias() const { return data; }
  const T* hidden_bias() const { return data + columns(); }
  PackedMatrix<T> hidden() const { return {data + 2 * columns(), units}; }
  PackedMatrix<T> input() const { return {data + (2 + units) * columns(), features}; }

  /// `weights` are `W_x`, `W_h`, `b_x` and `b_h`.
  static Index bytes(std::span<const Buffer> weights) {
    const GateWeights sizes{nullptr, weights[0].shape[0], weights[1].shape[0]};
    return (2 + sizes.units + sizes.features) * sizes.columns() * Index{sizeof(T)};
  }

  static void pack(std::span<const Buffer> weights, void* packed) {
    const GateWeights to{static_cast<T*>(packed), weights[0].shape[0], weights[1].shape[0]};
    if (to.columns() != Gates * to.units) zero_bytes(packed, bytes(weights));
    to.spread(weights[0].as<T>(), to.input());
    to.spread(weights[1].as<T>(), to.hidden());
    to.spread(weights[2].as<T>(), {to.input_bias(), 1});
    to.spread(weights[3].as<T>(), {to.hidden_bias(), 1});
  }

  [[gnu::visibility("hidden")]] static constexpr Packer packer{.operand = 1, .count = 4, .bytes = bytes, .pack = pack};

 private:
  [[gnu::noinline]] void spread(const T* from, PackedMatrix<T> to) const {
    const Panels<T> panels = Panels<T>::packed(to.data, to.depth);
    for (Index k = 0; k < to.depth; ++k) {
#pragma GCC unroll 1
      for (int gate = 0; gate < Gates; ++gate, from += units) {
        for (Index u = 0; u < units; u += V::width) {
          V::load(from + u, units - u).store(const_cast<T*>(panels.at(k, gate * padded(units) + u)));
        }
      }
    }
  }
};

}  // namespace tenon::detail
