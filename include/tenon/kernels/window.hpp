/// How a convolution's kernel or a pool's window slides over images, channels last.
#pragma once

#include <algorithm>
#include <cstddef>

#include <tenon/core/bytes.hpp>
#include <tenon/kernels/threads.hpp>

namespace tenon::detail {

/// Along one axis, output `o` reads the inputs `o * stride - before + tap * dilation`.
struct Slide {
  Index input = 1;
  Index output = 1;
  Index taps = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;

  Index span() const { return (taps - 1) * dilation + 1; }

  /// The padding that the last output reads.
  Index after() const { return std::max<Index>(0, (output - 1) * stride + span() - before - input); }
};

struct Sliding {
  Index images = 0;
  Slide height;
  Slide width;
  Index channels = 0;
};

/// Images with a border of zeros, so that every patch can be read without a test.
struct Border {
  Index images, height, width, pixel_bytes;
  Index top, bottom, left, right;

  Index padded_height() const { return top + height + bottom; }
  Index padded_width() const { return left + width + right; }

  /// The scratch memory that `apply` needs.
  Index bytes() const {
    const bool none = top + bottom + left + right == 0;
    return none ? 0 : round_up(images * padded_height() * padded_width() * pixel_bytes, cache_line);
  }

  /// Enough for these sizes and all smaller ones. With a stride, a smaller image may need more padding.
  Index most_bytes(const Slide& down, const Slide& across) const {
    Border widest = *this;
    if (down.stride > 1) widest.bottom += down.stride;
    if (across.stride > 1) widest.right += across.stride;
    return widest.bytes();
  }

  /// Returns the padded images: `source` itself if there is no border, else `scratch`.
  [[gnu::noinline]] const void* apply(const void* source, std::byte* scratch, Threads threads) const {
    if (bytes() == 0) return source;
    const Index row_bytes = padded_width() * pixel_bytes;
    const Index inner_bytes = width * pixel_bytes;
    // A small copy is quicker than waking the other threads.
    if (bytes() < Index{64} * 1024) threads = {};
    threads.split(images * padded_height(), 1, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        std::byte* to = scratch + row * row_bytes;
        const Index y = row % padded_height() - top;
        if (y < 0 || y >= height) {
          zero_bytes(to, row_bytes);
          continue;
        }
        const Index source_row = row / padded_height() * height + y;
        zero_bytes(to, left * pixel_bytes);
        copy_bytes(to + left * pixel_bytes, static_cast<const std::byte*>(source) + source_row * inner_bytes,
                   inner_bytes);
        zero_bytes(to + left * pixel_bytes + inner_bytes, right * pixel_bytes);
      }
    });
    return scratch;
  }
};

}  // namespace tenon::detail
