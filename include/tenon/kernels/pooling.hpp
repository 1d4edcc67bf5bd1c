/// Pooling and its gradient. Padding is never read: it neither wins a maximum nor hides a negative value.
#pragma once

#include <algorithm>

#include <tenon/kernels/call.hpp>
#include <tenon/kernels/cascade_sum.hpp>
#include <tenon/kernels/math.hpp>
#include <tenon/kernels/window.hpp>

namespace tenon::detail {

template <class T>
struct Pooling : Sliding {
  using V = simd::Vector<T>;

  /// A window holding NaN gives NaN.
  void maximum(const T* input, const Call& call) const {
    T* const result = call.out<T>();
    call.threads.split(images * height.output, 1, [&](Range rows) {
      for_each_window(rows, [=](const Patch& patch, Index at, Index count) {
        V best = -simd::infinity<T>;
        patch.for_each_tap([&](Index tap) { best = simd::maximum(best, V::load(input + tap, count)); });
        best.store(result + at, count);
      });
    });
  }

  /// Each window's gradient goes to the first of its largest values, as in PyTorch.
  void maximum_gradient(const T* input, const T* output, const T* upstream, const Call& call) const {
    scatter(call, [=](Shares shares, const Patch& patch, Index at, Index count) {
      const V best = V::load(output + at, count);
      V unclaimed = V::load(upstream + at, count);
      patch.for_each_tap([&](Index tap) {
        const V value = V::load(input + tap, count);
        const auto loses = value < select(equal(best, best), best, simd::infinity<T>);
        shares.add(tap, select(loses, 0, unclaimed), count);
        unclaimed = select(loses, unclaimed, 0);
      });
    });
  }

  /// An average divides by the part of its window that lies in `counted`: the image, or the image and its padding.
  struct Counted {
    Range down;
    Range across;
  };

  void average(const T* input, const Counted& counted, const Call& call) const {
    T* const result = call.out<T>();
    call.threads.split(images * height.output, 1, [&](Range rows) {
      for_each_window(rows, [&](const Patch& patch, Index at, Index count) {
        CascadeSum<V> total;
        patch.for_each_tap([&](Index tap) { total.add(V::load(input + tap, count)); });
        (total.get_total() / divisor(patch, counted)).store(result + at, count);
      });
    });
  }

  void average_gradient(const T* upstream, const Counted& counted, const Call& call) const {
    scatter(call, [&](Shares shares, const Patch& patch, Index at, Index count) {
      const V share = V::load(upstream + at, count) / divisor(patch, counted);
      patch.for_each_tap([&](Index tap) { shares.add(tap, share, count); });
    });
  }

 private:
  /// The part of one window that lies inside the image, for one vector of channels.
  struct Patch {
    Index corner;
    Index rows, row_stride;
    Index columns, column_stride;
    Index y, x;  ///< the output pixel

    template <class Visit>
    void for_each_tap(const Visit& visit) const {
      if (rows == 2 && columns == 2) {  // by far the commonest window, and too small to pay for loops
        visit(corner);
        visit(corner + column_stride);
        visit(corner + row_stride);
        return visit(corner + row_stride + column_stride);
      }
      for (Index row = 0; row < rows; ++row) {
        for (Index column = 0; column < columns; ++column) visit(corner + row * row_stride + column * column_stride);
      }
    }
  };

  /// Calls `visit(patch, output offset, channels left)` for each vector of channels in these output rows.
  template <class Visit>
  void for_each_window(Range rows, const Visit visit) const {
    const Index depth = channels;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index y = row % height.output;
      const Range down = within({0, height.input}, height, y);
      const Index first_row = row / height.output * height.input + down.begin;
      for (Index x = 0; x < width.output; ++x) {
        const Range across = within({0, width.input}, width, x);
        Patch patch{(first_row * width.input + across.begin) * depth,
                    down.size(),
                    width.input * depth,
                    across.size(),
                    depth,
                    y,
                    x};
        const Index at = (row * width.output + x) * depth;
        Index channel = 0;
        for (; channel + V::width <= depth; channel += V::width, patch.corner += V::width)
          visit(patch, at + channel, V::width);
        // As a remainder, which tells the compiler that the vector is not whole.
        if (channel < depth) visit(patch, at + channel, depth % V::width);
      }
    }
  }

  struct Shares {
    T* gradient;
    bool are_sole;  ///< each pixel is in exactly one window, so nothing is cleared first

    void add(Index tap, V share, Index count) const {
      (are_sole ? share : V::load(gradient + tap, count) + share).store(gradient + tap, count);
    }
  };

  static bool is_tiled(const Slide& slide) {
    return slide.stride == slide.taps && slide.output * slide.stride - slide.before >= slide.input;
  }

  /// Lets `visit` add every window's share to the gradient. Windows may overlap, so an image belongs to one thread.
  /// Rows are cleared just before their first window and finished just after their last, while they are in cache.
  template <class Visit>
  void scatter(const Call& call, const Visit& visit) const {
    T* const result = call.out<T>();
    const Shares shares{result, is_tiled(height) && is_tiled(width)};
    const Index row = width.input * channels;
    call.threads.split(images, 1, [&](Range range) {
      for (Index image = range.begin; image < range.end; ++image) {
        const Index top = image * height.input;
        Range open{0, 0};
        for (Index y = 0; y <= height.output; ++y) {
          const Range next =
              y < height.output ? within({0, height.input}, height, y) : Range{height.input, height.input};
          if (!shares.are_sole)
            zero_bytes(result + (top + open.end) * row, (next.end - open.end) * row * Index{sizeof(T)});
          call.epilogue.finish({(top + open.begin) * row, (top + next.begin) * row});
          open = next;
          if (y == height.output) break;
          for_each_window({image * height.output + y, image * height.output + y + 1},
                          [=](const Patch& patch, Index at, Index count) { visit(shares, patch, at, count); });
        }
      }
    });
  }

  Index divisor(const Patch& patch, const Counted& counted) const {
    return within(counted.down, height, patch.y).size() * within(counted.across, width, patch.x).size();
  }

  static Range within(Range bounds, const Slide& slide, Index output) {
    const Index first = output * slide.stride - slide.before;
    return {std::max(first, bounds.begin), std::min(first + slide.taps, bounds.end)};
  }
};

}  // namespace tenon::detail
