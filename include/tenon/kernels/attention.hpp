/// `softmax(Q K^T / sqrt(depth)) V` for each head of each example, and its gradients.
///
/// Heads are read and written where they lie. Queries go a block at a time, so the scores stay in cache and
/// scratch grows with the length rather than its square; the gradient computes them again.
/// A hidden key has a weight of zero, and zero times NaN is NaN, so non-finite keys and values stay out of the
/// products.
#pragma once

#include <algorithm>
#include <cmath>

#include <tenon/kernels/finite.hpp>
#include <tenon/kernels/packed_matrix.hpp>
#include <tenon/kernels/product.hpp>
#include <tenon/kernels/softmax.hpp>

namespace tenon::detail {

/// One matrix for each head of each example.
template <class T>
struct Heads {
  T* data = nullptr;
  Index example_stride = 0;
  Index head_stride = 0;
  Index row_stride = 0;

  T* at(Index example, Index head, Index row = 0) const {
    return data + example * example_stride + head * head_stride + row * row_stride;
  }
};

template <class T>
struct Attention {
  /// Queries at once: whole tiles, and enough that adding to the gradients of K and V is mostly arithmetic.
  static constexpr Index block = ListedRows::capacity;

  Index examples = 0;
  Index heads = 0;
  Index queries = 0;
  Index keys = 0;
  Index depth = 0;        ///< of a query and a key
  Index value_depth = 0;  ///< of a value and a result
  bool causal = false;
  Index causal_offset = 0;  ///< query `i` sees the keys up to `i + causal_offset`
  Heads<const T> q{};
  Heads<const T> k{};
  Heads<const T> v{};
  Heads<const bool> mask{};  ///< for each query, the keys that it sees; null if that is all of them

  /// The gradients to write. One without `data` is skipped.
  struct Gradients {
    Heads<T> q{};
    Heads<T> k{};
    Heads<T> v{};
  };

  /// The elements of scratch that each thread needs.
  Index forward_elements() const {
    return scores_elements() + Matrix::elements(depth, keys) + Matrix::elements(keys, value_depth);
  }

  Index backward_elements() const {
    return 2 * scores_elements() + Matrix::elements(depth, keys) + Matrix::elements(value_depth, keys) +
           Matrix::elements(keys, depth);
  }

  /// Threads share blocks of queries rather than heads, so that one long head keeps them all busy.
  void forward(Heads<T> result, T* scratch, Threads threads) const {
    const Index blocks = ceil_divide(queries, block);
    threads.each_part([&](int part) {
      T* const scores = scratch + part * forward_elements();
      T* const key_room = scores + scores_elements();
      T* const value_room = key_room + Matrix::elements(depth, keys);
      Matrix transposed_keys{};
      Matrix values{};
      bool has_non_finite_values = false;
      const Range share = threads.share(part, examples * heads * blocks);
      for (Index task = share.begin; task < share.end; ++task) {
        const Index example = task / blocks / heads;
        const Index head = task / blocks % heads;
        const Range rows = block_from(task % blocks * block);
        if (task == share.begin || rows.begin == 0) {
          transposed_keys = pack_scaled_keys(k.at(example, head), key_room);
          values = Matrix::pack(v.at(example, head), {keys, v.row_stride}, {value_depth, 1}, value_room);
          has_non_finite_values = zero_non_finite(value_room, value_depth);
        }
        weigh(example, head, rows, transposed_keys, scores);
        values.multiply(scores, {rows.size(), stride(), result.row_stride}, visible(rows),
                        result.at(example, head, rows.begin), value_depth);
        if (has_non_finite_values) add_non_finite_values(example, head, rows, scores, result);
      }
    });
  }

  void backward(Heads<const T> upstream, const Gradients& d, T* scratch, Threads threads) const {
    threads.each_part([&](int part) {
      const Range share = threads.share(part, examples * heads);
      for (Index pair = share.begin; pair < share.end; ++pair) {
        backward_head(pair / heads, pair % heads, upstream, d, scratch + part * backward_elements());
      }
    });
  }

 private:
  using V = simd::Vector<T>;
  using Matrix = PackedMatrix<T>;

  /// Of the scores. The extra cache line keeps a tile's rows out of one another's cache sets.
  Index stride() const { return round_up(keys, panel_width<T>) + cache_line / Index{sizeof(T)}; }
  Index scores_elements() const { return round_up(std::min(queries, block) * stride(), cache_line / Index{sizeof(T)}); }
  T scale() const { return 1 / std::sqrt(static_cast<T>(std::max<Index>(depth, 1))); }
  Range block_from(Index first) const { return {first, std::min(queries, first + block)}; }

  /// The keys that any of these queries may see.
  Index visible(Range rows) const { return causal ? std::clamp<Index>(rows.end + causal_offset, 0, keys) : keys; }

  bool hides_keys() const { return causal || mask.data; }

  bool sees_key(Index example, Index head, Index query, Index key) const {
    return key < visible({query, query + 1}) && (!mask.data || mask.at(example, head, query)[key]);
  }

  /// Replaces the non-finite elements of a packed matrix with zeros, if keys may be hidden. Returns whether it did.
  bool zero_non_finite(T* packed, Index columns) const {
    const Index count = keys * round_up(columns, panel_width<T>);
    if (!hides_keys() || are_finite(packed, count)) return false;
    std::replace_if(packed, packed + count, [](T value) { return !std::isfinite(value); }, T{0});
    return true;
  }

  /// Adds what `zero_non_finite` took out of the values, for the queries that see them.
  [[gnu::cold]] void add_non_finite_values(Index example, Index head, Range rows, const T* weights,
                                           Heads<T> result) const {
    for (Index key = 0; key < visible(rows); ++key) {
      const T* const value = v.at(example, head, key);
      if (are_finite(value, value_depth)) continue;
      for (Index query = rows.begin; query < rows.end; ++query) {
        if (!sees_key(example, head, query, key)) continue;
        const T weight = weights[(query - rows.begin) * stride() + key];
        for (Index i = 0; i < value_depth; ++i) {
          if (!std::isfinite(value[i])) result.at(example, head, query)[i] += weight * value[i];
        }
      }
    }
  }

  /// Scaling the keys costs less than scaling the scores.
  Matrix pack_scaled_keys(const T* from, T* room) const {
    const Matrix packed = Matrix::pack(from, {depth, 1}, {keys, k.row_stride}, room);
    const V factor = scale();
    const Index count = depth * round_up(keys, panel_width<T>);
    for (Index i = 0; i < count; i += V::width) (V::load(room + i) * factor).store(room + i);
    return packed;
  }

  /// Writes the weights that a block of queries gives to the visible keys, with zeros up to a whole vector.
  [[gnu::noinline]] void weigh(Index example, Index head, Range rows, Matrix transposed_keys, T* scores) const {
    const Index count = visible(rows);
    transposed_keys.multiply(q.at(example, head, rows.begin), {rows.size(), q.row_stride, stride()}, depth, scores,
                             whole_tiles<T>(count));
    for (Index query = rows.begin; query < rows.end; ++query) {
      T* const row = scores + (query - rows.begin) * stride();
      const Index seen = visible({query, query + 1});
      const Index padded = round_up(seen, V::width);
      if (mask.data != nullptr) hide(row, mask.at(example, head, query), seen);
      std::fill(row + seen, row + padded, -simd::infinity<T>);
      softmax_row(row, padded, row);
      std::fill(row + padded, row + round_up(count, V::width), T{0});
    }
  }

  static void hide(T* row, const bool* seen, Index count) {
    // Compilers vectorise this over bytes, but not over bools.
    const auto* flags = reinterpret_cast<const unsigned char*>(seen);
    for (Index i = 0; i < count; ++i) row[i] = flags[i] != 0 ? row[i] : -simd::infinity<T>;
  }

  void backward_head(Index example, Index head, Heads<const T> upstream, const Gradients& d, T* scratch) const {
    T* const weights = scratch;
    T* const d_scores = weights + scores_elements();
    T* room = d_scores + scores_elements();
    const Matrix transposed_keys = pack_scaled_keys(k.at(example, head), room);
    room += Matrix::elements(depth, keys);
    const Matrix transposed_values = Matrix::pack(v.at(example, head), {value_depth, 1}, {keys, v.row_stride}, room);
    room += Matrix::elements(value_depth, keys);
    const Matrix plain_keys = Matrix::pack(k.at(example, head), {keys, k.row_stride}, {depth, 1}, room);
    zero_non_finite(room, depth);

    for (Index key = 0; key < keys; ++key) {
      if (d.k.data) zero_bytes(d.k.at(example, head, key), depth * Index{sizeof(T)});
      if (d.v.data) zero_bytes(d.v.at(example, head, key), value_depth * Index{sizeof(T)});
    }
    for (Index first = 0; first < queries; first += block) {
      const Range rows = block_from(first);
      const Index count = visible(rows);
      const T* const d_result = upstream.at(example, head, first);
      weigh(example, head, rows, transposed_keys, weights);
      if (d.v.data) {
        add_to_keys(weights, rows, d_result, upstream.row_stride, value_depth, d.v.at(example, head), d.v.row_stride);
      }
      if (!d.q.data && !d.k.data) continue;
      transposed_values.multiply(d_result, {rows.size(), upstream.row_stride, stride()}, value_depth, d_scores,
                                 whole_tiles<T>(count));
      for (Index i = 0; i < rows.size(); ++i) through_softmax(weights + i * stride(), d_scores + i * stride(), count);
      if (d.q.data) {
        plain_keys.multiply(d_scores, {rows.size(), stride(), d.q.row_stride}, count, d.q.at(example, head, first),
                            depth);
      }
      if (d.k.data) add_key_gradient(example, head, rows, d_scores, d.k);
    }
  }

  /// A non-finite query that sees no key is left out. Only such a query has finite scores.
  void add_key_gradient(Index example, Index head, Range rows, const T* d_scores, Heads<T> d_keys) const {
    Index first = rows.begin;
    for (Index query = rows.begin; query <= rows.end; ++query) {
      const bool is_left_out = query < rows.end && hides_keys() && !are_finite(q.at(example, head, query), depth) &&
                               are_finite(d_scores + (query - rows.begin) * stride(), visible(rows));
      if (query < rows.end && !is_left_out) continue;
      if (query > first) {
        add_to_keys(d_scores + (first - rows.begin) * stride(), {first, query}, q.at(example, head, first),
                    q.row_stride, depth, d_keys.at(example, head), d_keys.row_stride);
      }
      first = query + 1;
    }
  }

  /// Turns the gradient of a row of weights into that of its unscaled scores.
  void through_softmax(const T* weights, T* gradient, Index count) const {
    // A key of weight zero adds nothing, whatever its value.
    const auto weigh_gradient = [](V weight, V value) { return select(equal(weight, 0), 0, weight * value); };
    CascadeSum<V> total;
    for (Index i = 0; i < count; i += V::width) total.add(weigh_gradient(V::load(weights + i), V::load(gradient + i)));
    const V mean = total.get_total().sum();
    const V factor = scale();
    for (Index i = 0; i < count; i += V::width) {
      weigh_gradient(V::load(weights + i) * factor, V::load(gradient + i) - mean).store(gradient + i);
    }
  }

  /// `C += scores^T B`, where B has a row for each query of the block and C one for each key.
  [[gnu::noinline]] void add_to_keys(const T* scores, Range rows, const T* b, Index b_stride, Index columns, T* c,
                                     Index c_stride) const {
    Product<T>{.a = scores,
               .a_rows = Walk(visible(rows), 1),
               .a_depth = Walk(rows.size(), stride()),
               .b = b,
               .b_depth = Walk(rows.size(), b_stride),
               .b_columns = {columns, 1},
               .c = c,
               .c_rows = Walk(visible(rows), c_stride),
               .accumulate = true}
        .run();
  }
};

}  // namespace tenon::detail
