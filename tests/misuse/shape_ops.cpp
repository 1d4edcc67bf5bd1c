// Mistakes with the shape, index and random ops and the norms. check.sh describes the format.
#include <tenon/tenon.hpp>
// After it, so that errors have the same trail of includes as a user's.

using namespace tenon;

extern const Tensor<float, batch, 6> x;
extern const Tensor<float, 5, 6> table;
extern const Tensor<int, batch> ids;

void a_slice_past_the_end() {
  // wrong: slice<1, 2, 7>(x);
  // says: slice: a bound is outside the axis: [batch, 6]
  slice<1, 2, 6>(x);
}

void a_position_past_the_end() {
  // wrong: x | slice_at<1, 6>();
  // says: slice_at: the position is outside the axis: [batch, 6]
  x | slice_at<1, 5>();
}

void concat_of_shapes_that_differ_elsewhere() {
  // wrong: concat<1>(x, table);
  // says: concat: shapes differ on another axis: [batch, 6] and [5, 6]; if the sizes are equal at run time, use
  // ensure_shape
  concat<0>(x, table);
}

void stack_of_two_dtypes() {
  // wrong: stack<0>(x, cast<double>(x));
  // says: stack: dtypes differ: float and double; use cast<T>
  stack<0>(x, x);
}

void a_split_into_unequal_parts() {
  // wrong: const auto [a, b, c, d] = split<1, 4>(x);
  // says: split: the parts do not divide the axis: [batch, 6]
  const auto [a, b, c] = split<1, 3>(x);
}

void tile_with_too_few_counts() {
  // wrong: tile<2>(x);
  // says: tile: needs one count for each axis: [batch, 6]
  tile<1, 2>(x);
}

void broadcast_to_a_smaller_shape() {
  // wrong: broadcast_to<1, 6>(table);
  // says: broadcast_to: shapes do not broadcast: [5, 6] and [1, 6]
  broadcast_to<2, 5, 6>(table);
}

void gather_with_float_indices() {
  // wrong: gather(table, x);
  // says: gather: indices must be integers: float; use cast<T>
  gather(table, ids);
}

void pick_with_indices_for_other_rows() {
  // wrong: pick(table, ids);
  // says: pick: needs one index for each row: [5, 6] and [batch]; if the sizes are equal at run time, use ensure_shape
  pick(x, ids);
}

void dropout_of_integers() {
  // wrong: ids | dropout(0.5);
  // says: dropout: needs float or double: int32; use cast<T>
  x | dropout(0.5);
}

void groups_that_do_not_divide_the_channels() {
  // wrong: x | group_norm<4>("norm");
  // says: group_norm: groups must divide the channels: [batch, 6], [6] and [6]
  x | group_norm<3>("norm");
}

void a_norm_without_a_name() {
  // wrong: x | batch_norm();
  // says: batch_norm: a layer with variables must be named
  x | batch_norm("norm");
}

void a_ninth_axis() {
  // wrong: [[maybe_unused]] Shape<1, 1, 1, 1, 1, 1, 1, 1, 1> shape;
  // says: shape: there may be at most 8 axes
  [[maybe_unused]] Shape<1, 1, 1, 1, 1, 1, 1, 1> shape;
}

void a_name_of_33_letters() {
  // wrong: [[maybe_unused]] Shape<dim<"a_name_with_exactly_33_characters">> shape;
  // says: dim: a name is up to 32 letters, digits and underscores
  [[maybe_unused]] Shape<dim<"a_name_that_has_32_signs_exactly">> shape;
}
