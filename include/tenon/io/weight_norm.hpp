/// Reads a weight that PyTorch's `weight_norm` stores as a magnitude `g` and a direction `v`: `g * v / norm(v)`.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenon/io/safetensors_data.hpp>

namespace tenon::detail::pytorch {

struct WeightNormNames {
  std::string magnitude;
  std::string direction;
};

/// Recognizes the names of both `nn.utils.weight_norm` and `nn.utils.parametrizations.weight_norm`.
inline std::optional<WeightNormNames> find_weight_norm(const safetensors::Header& header, const std::string& name) {
  const std::size_t parameter = name.rfind('.') + 1;
  const std::string original =
      join({name.substr(0, parameter), "parametrizations.", name.substr(parameter), ".original"});
  for (const WeightNormNames& names : {WeightNormNames{name + "_g", name + "_v"}, {original + "0", original + "1"}}) {
    if (header.entries.contains(names.magnitude) && header.entries.contains(names.direction)) return names;
  }
  return std::nullopt;
}

/// The axis that the norm does not reduce (PyTorch's `dim`), -1 if it reduces all, or nothing if the shapes mismatch.
inline std::optional<int> find_weight_norm_axis(const Extents& magnitude, const Extents& direction) {
  if (magnitude.size() == 1) return -1;
  for (int axis = 0; magnitude.rank == direction.rank && axis < magnitude.rank; ++axis) {
    if (magnitude[axis] == direction[axis] && magnitude[axis] == magnitude.size()) return axis;
  }
  return std::nullopt;
}

/// `direction` describes the destination. Both entries are floats, with shapes that `find_weight_norm_axis` accepts.
[[gnu::cold]] inline void read_weight_norm(const std::string& magnitude_name, const safetensors::Entry& magnitude,
                                           const safetensors::Incoming& direction) {
  const Extents& shape = direction.entry.shape;
  std::vector<double> magnitudes(magnitude.shape.size());
  std::vector<double> values(shape.size());
  safetensors::read_tensors(
      {{magnitude_name, magnitude, {magnitude.shape}, {magnitudes.data(), magnitude.shape, dtype<double>}},
       {direction.name, direction.entry, {shape}, {values.data(), shape, dtype<double>}}});

  const Index stride = shape.product(*find_weight_norm_axis(magnitude.shape, shape) + 1, shape.rank);
  const auto get_group = [&](Index index) { return index / stride % std::ssize(magnitudes); };
  std::vector<double> squared_norms(magnitudes.size());
  for (Index i = 0; i < shape.size(); ++i) squared_norms[get_group(i)] += values[i] * values[i];
  for (Index i = 0; i < shape.size(); ++i) {
    const Index group = get_group(i);
    if (squared_norms[group] == 0)
      direction.entry.source->refuse({"weight_norm tensor ", direction.name, " has norm 0 at index ", group});
    values[i] *= magnitudes[group] / std::sqrt(squared_norms[group]);
  }

  const Buffer& target = direction.target;
  const bool is_transposed = !direction.layout.row_indices.empty();
  const Bytes converted(is_transposed ? target.bytes() : 0);
  const Buffer in_file_order{is_transposed ? converted.data() : target.data, shape, target.dtype};
  if (!convert(reinterpret_cast<const std::byte*>(values.data()), {dtype<double>}, in_file_order))
    direction.entry.source->refuse({"tensor ", magnitude_name, " has a value that does not fit ", target.dtype});
  if (is_transposed) direction.layout.from_file(converted.data(), {0, direction.layout.rows()}, target);
  direction.layout.apply_permutations(target);
}

}  // namespace tenon::detail::pytorch
