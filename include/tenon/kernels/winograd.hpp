/// A 3 x 3 convolution with stride 1, and its gradients, by Winograd's method.
///
/// Images are cut into squares of outputs. Once transformed, each point of a square is one small product over
/// channels, which the tile computes for a band of squares at a time. Channels and filters are whole vectors.
/// What an outlier would make inaccurate is computed again by the direct method.
#pragma once

#include <algorithm>

#include <tenon/kernels/convolution.hpp>
#include <tenon/kernels/winograd_outliers.hpp>
#include <tenon/kernels/winograd_transforms.hpp>

namespace tenon::detail {

/// It has the interface of `Convolution`.
template <class T, int Size>
class Winograd : public ConvolutionSizes {
 public:
  Index work() const { return product_work(squares(), points * channels, filters) * 3 / 2; }

  Index forward_scratch(Threads threads) const {
    return (packed_elements(channels, filters) + threads.parts() * part_elements(panel_width<T>)) * Index{sizeof(T)};
  }

  void forward(const T* input, const T* weights, const T* bias, const Call& call) const {
    correlate(input, weights, false, bias, call);
  }

  Index input_gradient_scratch(Threads threads) const { return mirrored().forward_scratch(threads); }

  /// A convolution of `upstream` with the filters flipped and transposed.
  void input_gradient(const T* upstream, const T* weights, const T* bias, const Call& call) const {
    mirrored().correlate(upstream, weights, true, bias, call);
  }

  Index filter_gradient_scratch(Threads threads) const {
    return threads.parts() * gradient_elements(threads) * Index{sizeof(T)};
  }

  [[gnu::noinline]] void filter_gradient(const T* input, const T* upstream, const Call& call) const {
    T* const scratch = reinterpret_cast<T*>(call.scratch);
    const Index room = gradient_elements(call.threads);
    call.threads.each_part([&](int part) {
      const bool shares = shares_filter_gradient();
      const Range own = shares ? call.threads.share(part, filters, panel_width<T>) : Range{0, filters};
      const Range range = shares ? Range{0, squares()} : call.threads.share(part, squares());
      T* const partial = scratch + part * room;
      sum_squares(input, upstream, range, own, partial + partial_elements(), shares ? call.out<T>() : partial);
    });
    if (!shares_filter_gradient())
      Reduction<SumFold, T>::columns(scratch, call.threads.parts(), room, 9 * channels * filters, call.out<T>());
  }

  static Index packed_bytes(std::span<const Buffer> weights) {
    return packed_elements(weights[0].shape[2], weights[0].shape[3]) * Index{sizeof(T)};
  }

  static void pack(std::span<const Buffer> weights, void* packed) {
    const Extents& shape = weights[0].shape;
    pack_filters(weights[0].as<T>(), shape[2], shape[3], false, {0, shape[3]}, static_cast<T*>(packed));
  }

  [[gnu::visibility("hidden")]] static constexpr Packer packer{1, 1, packed_bytes, pack};

 private:
  using V = simd::Vector<T>;
  static constexpr int side = Size + 2;
  static constexpr int points = side * side;
  [[gnu::visibility("hidden")]] static constexpr Index panel = panel_width<T>;
  static constexpr Index most_squares = band_rows;

  /// A cache line between points, whose sizes would otherwise put them all in one cache set.
  static constexpr Index gap = cache_line / Index{sizeof(T)};

  /// The first output pixel of a square.
  struct Square {
    Index image, y, x;
  };

  /// One thread's scratch memory.
  struct Room {
    T* zeros;                     ///< read in place of the pixels outside an image
    T* spare;                     ///< written in place of them
    winograd::Spaced<T> inputs;   ///< [point][square][channel]
    winograd::Spaced<T> outputs;  ///< [point][square][column]
  };

  struct Operands {
    const T* input;
    const T* weights;
    bool mirror;
    const T* packed;
    const T* bias;
  };

  Winograd mirrored() const {
    const auto mirror = [](const Slide& slide) { return Slide{slide.output, slide.input, 3, 1, 1, 2 - slide.before}; };
    return {{{images, mirror(height), mirror(width), filters}, channels}};
  }

  Index squares_down() const { return (height.output + Size - 1) / Size; }
  Index squares_across() const { return (width.output + Size - 1) / Size; }
  Index squares() const { return images * squares_down() * squares_across(); }

  /// Enough squares to reuse each read of the filters, and no more if they would leave the second-level cache.
  Index band() const {
    return points * most_squares * channels * Index{sizeof(T)} <= Index{256} * 1024 ? most_squares
                                                                                    : most_squares / 2 + 2;
  }

  Index widest() const { return round_up(std::max(channels, filters), panel); }
  Index part_elements(Index columns) const { return 2 * widest() + points * (band() * (channels + columns) + 2 * gap); }
  static Index packed_elements(Index depth, Index columns) { return points * depth * round_up(columns, panel); }

  /// Large sums are split among threads by filter. Small ones are kept whole by each, for its own images.
  bool shares_filter_gradient() const { return channels * filters > Index{128} * 128; }
  Index partial_elements() const { return shares_filter_gradient() ? 0 : 9 * channels * filters; }

  Index gradient_elements(Threads threads) const {
    const Index columns =
        shares_filter_gradient() ? ceil_divide(filters, threads.parts()) + 2 * panel : round_up(filters, panel);
    return round_up(partial_elements() + points * (channels * columns + gap) + part_elements(columns), gap);
  }

  Room room_at(T* memory, Index columns) const {
    zero_bytes(memory, widest() * Index{sizeof(T)});
    const winograd::Spaced<T> inputs{memory + 2 * widest(), band() * channels + gap};
    return {memory, memory + widest(), inputs, {inputs[points], band() * columns + gap}};
  }

  [[gnu::noinline]] Square square_at(Index position) const {
    const Index across = squares_across();
    const Index row = position / across;
    return {row / squares_down(), row % squares_down() * Size, position % across * Size};
  }

  /// Calls `visit(squares, count, next)` for bands of nearly equal size. `next` is the range of squares that follows.
  template <class Visit>
  void for_each_band(Range range, const Visit& visit) const {
    Square listed[most_squares];
    while (range.size() > 0) {
      const Index bands = ceil_divide(range.size(), band());
      const Index count = std::min({round_up(ceil_divide(range.size(), bands), 2), band(), range.size()});
#pragma GCC unroll 1
      for (Index i = 0; i < count; ++i) listed[i] = square_at(range.begin++);
      visit(listed, count, Range{range.begin, std::min(range.end, range.begin + count)});
    }
  }

  /// Asks for the rows of an input, or of an output, that the squares from `first` to `last` need.
  [[gnu::noinline]] void want_rows(PrefetchQueue& queue, const void* pixels, bool inputs, Square first,
                                   Square last) const {
    const Index rows = inputs ? height.input : height.output;
    const Index bytes = (inputs ? width.input * channels : width.output * filters) * Index{sizeof(T)};
    const Index begin = first.image * rows + std::min(rows, first.y);
    const Index end = last.image * rows + std::min(rows, last.y + Size + (inputs ? 1 : 0));
    queue.add(static_cast<const std::byte*>(pixels) + begin * bytes, (end - begin) * bytes);
  }

  /// Whether the filters outweigh a band's pixels, as what is worth prefetching.
  bool has_large_filters() const { return packed_elements(channels, filters) * Index{sizeof(T)} > Index{384} * 1024; }

  /// Lists the addresses of `Side` by `Side` pixels from `corner`, with `outside` for those not in the image.
  template <int Side, class Pixel>
  [[gnu::noinline]] static void list_pixels(Pixel* images, Square corner, Index rows, Index columns, Index depth,
                                            Pixel* outside, Pixel** listed) {
#pragma GCC unroll 1
    for (Index y = corner.y; y < corner.y + Side; ++y) {
      const Index row = (corner.image * rows + y) * columns;
      const auto limit = static_cast<std::size_t>(y >= 0 && y < rows ? columns : 0);
#pragma GCC unroll 2
      for (Index i = 0; i < Side; ++i) {
        *listed++ = static_cast<std::size_t>(corner.x + i) < limit ? images + (row + corner.x + i) * depth : outside;
      }
    }
  }

  /// Writes [panel][point][row][column], so that a band reads all the filters in one pass through memory.
  [[gnu::noinline]] static void pack_filters(const T* weights, Index depth, Index columns, bool mirror, Range own,
                                             T* packed) {
    const Index size = depth * panel;
    Index rows[max_block_depth];
    for (Index n = own.begin; n < own.end; n += panel) {
      const winograd::Spaced<T> square{packed + n * depth * points, size};
      for (Index k = 0; k < depth; k += max_block_depth) {
        const Index count = std::min(max_block_depth, depth - k);
        Walk(depth, mirror ? 1 : columns).offsets(k, count, rows);
#pragma GCC unroll 1
        for (int tap = 0; tap < 9; ++tap) {
          const T* from = weights + (mirror ? 8 - tap : tap) * depth * columns + n * (mirror ? depth : 1);
          // One panel needs no stride, but g++ would compile a second `pack_panels` for a constant.
          pack_panels(from, rows, count, mirror ? depth : 1, std::min(panel, columns - n), square[tap] + k * panel,
                      count * panel);
        }
      }
      winograd::transform<winograd::Filter<Size>, T>(square, square, size, winograd::Unchanged{});
    }
  }

  void list_inputs(const T* input, Square square, const Room& room, const T** pixels) const {
    const Square corner{square.image, square.y - height.before, square.x - width.before};
    list_pixels<side, const T>(input, corner, height.input, width.input, channels, room.zeros, pixels);
  }

  /// The rows and columns of a square's outputs that lie in the image.
  int count_rows(Square square) const { return static_cast<int>(std::min<Index>(Size, height.output - square.y)); }
  int count_columns(Square square) const { return static_cast<int>(std::min<Index>(Size, width.output - square.x)); }

  [[gnu::noinline]] void transform_inputs(const T* input, const Square* squares, Index count, const Room& room) const {
    for (Index i = 0; i < count; ++i) {
      const T* pixels[points];
      list_inputs(input, squares[i], room, pixels);
      const winograd::Spaced<T> to{room.inputs.first + i * channels, room.inputs.stride};
      winograd::transform<winograd::Input<Size>, T>(+pixels, to, channels, winograd::Unchanged{});
    }
  }

  [[gnu::noinline]] void correlate(const T* input, const T* weights, bool mirror, const T* bias,
                                   const Call& call) const {
    T* const scratch = reinterpret_cast<T*>(call.scratch);
    const T* const packed = call.packed ? static_cast<const T*>(call.packed) : scratch;
    // With few squares, reading the filters is the cost, so each thread takes its own.
    const Threads threads = call.threads;
    const bool by_filter = squares() < threads.parts() * band() && filters >= threads.parts() * panel;
    if (!call.packed) {
      threads.split(filters, panel, [&](Range own) { pack_filters(weights, channels, filters, mirror, own, scratch); });
    }
    threads.each_part([&](int part) {
      const Range own = by_filter ? threads.share(part, filters, panel) : Range{0, filters};
      const Room room = room_at(scratch + packed_elements(channels, filters) + part * part_elements(panel), panel);
      for_each_band(by_filter ? Range{0, squares()} : threads.share(part, squares(), 2), [&](const Square* listed,
                                                                                             Index count, Range next) {
        transform_inputs(input, listed, count, room);
        PrefetchQueue wanted;
        if (has_large_filters()) {
          const Index first = (own.begin * points + panel) * channels;
          wanted.add(packed + first, (round_up(own.end, panel) * points * channels - first) * Index{sizeof(T)});
        } else {
          want_rows(wanted, call.result.data, false, listed[0], listed[count - 1]);
          for (const Map& map : call.epilogue.maps) {
            for (const MapOperand& operand : std::span(map.operands, map.arity)) {
              if (operand.data != call.result.data && operand.walk.is_contiguous())
                want_rows(wanted, operand.data, false, listed[0], listed[count - 1]);
            }
          }
          if (next.size() > 0) want_rows(wanted, input, true, square_at(next.begin), square_at(next.end - 1));
        }
        wanted.pace(ceil_divide(own.size(), panel) * points * ceil_divide(count, tile_rows) * channels);
        correlate_band(listed, count, own, {input, weights, mirror, packed, bias}, room, call, wanted);
      });
    });
  }

  [[gnu::noinline]] void correlate_band(const Square* squares, Index count, Range own, const Operands& operands,
                                        const Room& room, const Call& call, PrefetchQueue& wanted) const {
    Epilogue epilogue = call.epilogue;
    const auto touch = LastTouch<T>::take(epilogue, call.out<T>(), true);
    T* pixels[most_squares][Size * Size];
    for (Index i = 0; i < count; ++i) {
      list_pixels<Size>(call.out<T>() + own.begin, squares[i], height.output, width.output, filters, room.spare,
                        pixels[i]);
    }
    const Band<most_squares> rows(Walk(count, channels), Walk(count, panel), {0, count});
    T screens[most_squares]{};
    Index depth[max_block_depth];
    Walk(max_block_depth, 1).offsets(0, std::min(channels, max_block_depth), depth);

    for (Index n = own.begin; n < own.end; n += panel) {
      const Index columns = std::min(panel, own.end - n);
      const T* b = operands.packed + n * channels * points;
      for (int point = 0; point < points; ++point) {
        for (Index k = 0; k < channels; k += max_block_depth) {
          const Index used = std::min(max_block_depth, channels - k);
          Tile<T> tile{room.inputs[point] + k, rows.a, depth,   used, b, panel,
                       room.outputs[point],    rows.c, nullptr, k > 0};
          b += used * panel;
          multiply_rows(tile, count, vectors_covering<T>(columns), wanted);
        }
      }
      for (Index i = 0; i < count; ++i) {
        using Finish = winograd::FinishAndScreen<T>;
        const int row_count = count_rows(squares[i]);
        const int column_count = count_columns(squares[i]);
        const Finish finish{operands.bias ? operands.bias + n : room.zeros, touch.from(n), row_count, column_count,
                            Finish::get_max_ratio(row_count * column_count * columns / V::width)};
        const winograd::Spaced<T> from{room.outputs.first + i * panel, room.outputs.stride};
        screens[i] = simd::maximum(screens[i], winograd::transform<winograd::Output<Size>, T>(
                                                   from, Shifted{pixels[i], n - own.begin}, columns, finish));
      }
    }
    for (Index i = 0; i < count; ++i) {
      if (screens[i] != 0 && correct_square(squares[i], !std::isfinite(screens[i]), own, operands, room, call))
        continue;
      if (!epilogue.maps.empty()) finish_square(epilogue, squares[i], own, call.out<T>());
    }
  }

  /// Computes a square directly, epilogue included, if it is not finite or has an outlier. Returns whether it did.
  [[gnu::cold, gnu::noinline]] bool correct_square(Square square, bool is_non_finite, Range own,
                                                   const Operands& operands, const Room& room, const Call& call) const {
    const T* pixels[points];
    list_inputs(operands.input, square, room, pixels);
    const int row_count = count_rows(square);
    const int column_count = count_columns(square);
    if (!is_non_finite && !winograd::has_outlier<side>(pixels, channels, row_count, column_count)) return false;

    T* const patch = room.inputs.first;  // the band has no more use for it
    for (int point = 0; point < points; ++point)
      copy_bytes(patch + point * channels, pixels[point], channels * Index{sizeof(T)});
    const Index tap = channels * filters;
    const bool mirror = operands.mirror;
    Product<T>{.a = patch,
               .a_rows = {{row_count, side * channels}, {column_count, channels}},
               .a_depth = {{3, side * channels}, {3 * channels, 1}},
               .b = operands.weights + (mirror ? 8 * tap + own.begin * channels : own.begin),
               .b_depth = {{9, mirror ? -tap : tap}, {channels, mirror ? 1 : filters}},
               .b_columns = {own.size(), mirror ? channels : 1},
               .c = call.out<T>() + get_pixel_offset(square) + own.begin,
               .c_rows = {{row_count, width.output * filters}, {column_count, filters}},
               .bias = operands.bias ? operands.bias + own.begin : nullptr,
               .epilogue = call.epilogue}
        .run();
    return true;
  }

  Index get_pixel_offset(Square pixel) const {
    return ((pixel.image * height.output + pixel.y) * width.output + pixel.x) * filters;
  }

  struct Shifted {
    T* const* pixels;
    Index by;

    T* operator[](int point) const { return pixels[point] + by; }
  };

  [[gnu::noinline]] void finish_square(const Epilogue& epilogue, Square square, Range own, T* result) const {
    const Index across = count_columns(square);
    const bool adjoin = own.size() == filters;
    for (Index y = square.y; y < std::min(square.y + Size, height.output); ++y) {
      T* const first = result + get_pixel_offset({square.image, y, square.x}) + own.begin;
      const Index runs = adjoin ? 1 : across;
#pragma GCC unroll 1
      for (Index x = 0; x < runs; ++x)
        finish_run(epilogue, first + x * filters, adjoin ? across * filters : own.size());
    }
  }

  /// Writes the gradient of the filters `own` over these squares.
  void sum_squares(const T* input, const T* upstream, Range range, Range own, T* memory, T* result) const {
    // The last transform magnifies the rounding error of the sums, so they are kept short.
    constexpr Index chunk_size = 128 * most_squares;
    for (Index first = range.begin; first == range.begin || first < range.end; first += chunk_size) {
      add_squares(input, upstream, {first, std::min(range.end, first + chunk_size)}, own, memory, result,
                  first > range.begin);
    }
  }

  [[gnu::noinline]] void add_squares(const T* input, const T* upstream, Range range, Range own, T* memory, T* result,
                                     bool accumulate) const {
    const Index columns = round_up(own.size(), panel);
    const winograd::Spaced<T> sums{memory, channels * columns + gap};
    const Room room = room_at(sums[points], columns);
    zero_bytes(memory, points * sums.stride * Index{sizeof(T)});
    zero_bytes(room.outputs.first, points * room.outputs.stride * Index{sizeof(T)});
    for_each_band(range, [&](const Square* listed, Index count, Range next) {
      transform_inputs(input, listed, count, room);
      for (Index i = 0; i < count; ++i) {
        const T* pixels[Size * Size];
        list_pixels<Size, const T>(upstream + own.begin, listed[i], height.output, width.output, filters, room.zeros,
                                   pixels);
        const winograd::Spaced<T> to{room.outputs.first + i * columns, room.outputs.stride};
        winograd::transform<winograd::OutputGradient<Size>, T>(+pixels, to, own.size(), winograd::Unchanged{});
      }
      PrefetchQueue wanted;
      if (next.size() > 0) {
        want_rows(wanted, input, true, square_at(next.begin), square_at(next.end - 1));
        want_rows(wanted, upstream, false, square_at(next.begin), square_at(next.end - 1));
      }
      wanted.pace(ceil_divide(own.size(), panel) * points * ceil_divide(channels, tile_rows) * count);
      add_band(count, own.size(), room, sums, wanted);
    });
    for (Index channel = 0; channel < channels; ++channel) {
      const winograd::Spaced<T> from{sums.first + channel * columns, sums.stride};
      const winograd::Spaced<T> taps{room.outputs.first, columns};
      winograd::transform<winograd::FilterGradient<Size>, T>(from, taps, own.size(), winograd::Unchanged{});
      const T before = winograd::sum_magnitudes(from.first, points, from.stride, own.size());
      const T after = winograd::sum_magnitudes(taps.first, 9, taps.stride, own.size());
      if (!(std::isfinite(before) && before <= winograd::max_gradient_cancellation<Size> * after))
        sum_channel_directly(input + channel, upstream, range, own, taps);
      for (int tap = 0; tap < 9; ++tap) {
        T* const to = result + (tap * channels + channel) * filters + own.begin;
        for (Index n = 0; n < own.size(); n += V::width)
          (V::load(taps[tap] + n) + (accumulate ? V::load(to + n) : 0)).store(to + n);
      }
    }
  }

  /// Writes the gradient of one channel's filters over these squares. `input` points to that channel.
  [[gnu::cold, gnu::noinline]] void sum_channel_directly(const T* input, const T* upstream, Range range, Range own,
                                                         winograd::Spaced<T> taps) const {
    for (Index n = 0; n < own.size(); n += V::width) {
      CascadeSum<V> sums[9];
      for (Index index = range.begin; index < range.end; ++index) {
        const Square square = square_at(index);
        for (Index y = square.y; y < square.y + count_rows(square); ++y) {
          for (Index x = square.x; x < square.x + count_columns(square); ++x) {
            const V gradient = V::load(upstream + get_pixel_offset({square.image, y, x}) + own.begin + n);
            for (int tap = 0; tap < 9; ++tap)
              sums[tap].add(gradient * read_padded(input, {square.image, y + tap / 3, x + tap % 3}));
          }
        }
      }
      for (int tap = 0; tap < 9; ++tap) sums[tap].get_total().store(taps[tap] + n);
    }
  }

  T read_padded(const T* input, Square pixel) const {
    const Index y = pixel.y - height.before;
    const Index x = pixel.x - width.before;
    const bool is_inside = y >= 0 && y < height.input && x >= 0 && x < width.input;
    return is_inside ? input[((pixel.image * height.input + y) * width.input + x) * channels] : 0;
  }

  /// Adds the transposed inputs times the outputs, for each point.
  [[gnu::noinline]] void add_band(Index count, Index used, const Room& room, winograd::Spaced<T> sums,
                                  PrefetchQueue& wanted) const {
    const Index columns = round_up(used, panel);
    Index depth[most_squares];
    Walk(count, channels).offsets(0, count, depth);
    for (Index first = 0; first < channels; first += 2 * most_squares) {
      const Range own{first, std::min(channels, first + 2 * most_squares)};
      const Band<2 * most_squares> rows(Walk(channels, 1), Walk(channels, columns), own);
      for (int point = 0; point < points; ++point) {
        for (Index n = 0; n < used; n += panel) {
          Tile<T> tile{room.inputs[point], rows.a, depth,   count, room.outputs[point] + n, columns,
                       sums[point] + n,    rows.c, nullptr, true};
          multiply_rows(tile, own.size(), vectors_covering<T>(used - n), wanted);
        }
      }
    }
  }
};

}  // namespace tenon::detail
