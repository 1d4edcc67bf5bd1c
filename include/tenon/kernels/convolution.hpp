/// Convolution and its two gradients, each as products over the patches of padded images.
///
/// Images are [images, height, width, channels] and filters [taps, taps, channels / groups, filters].
#pragma once

#include <algorithm>
#include <numeric>

#include <tenon/kernels/call.hpp>
#include <tenon/kernels/depthwise.hpp>
#include <tenon/kernels/partial_sums.hpp>
#include <tenon/kernels/product.hpp>
#include <tenon/kernels/window.hpp>

namespace tenon::detail {

struct ConvolutionSizes : Sliding {
  Index filters = 0;
  Index groups = 1;

  Index pixels() const { return images * height.output * width.output; }
  Index depth() const { return height.taps * width.taps * (channels / groups); }
};

/// `Depthwise` has one filter for each channel, and is apart so that other programs do not compile its kernel.
template <class T, bool Depthwise = false>
struct Convolution : ConvolutionSizes {
  static constexpr const Packer& packer = MatrixPacker<T, 1>::packer;

  [[gnu::noinline]] Index work() const { return product_work(pixels(), depth(), filters) * (Depthwise ? 4 : 1); }

  Index forward_scratch(Threads) const { return input_border().most_bytes(height, width); }

  void forward(const T* input, const T* weights, const T* bias, const Call& call) const {
    const auto* padded = static_cast<const T*>(input_border().apply(input, call.scratch, call.threads));
    for (Index group = 0; group < products(); ++group) {
      const Index first = group * group_filters();
      multiply({.a = padded + group * group_channels(),
                .a_rows = patch_corners(images),
                .a_depth = patch(),
                .b = weights + first,
                .b_depth = Walk(depth(), filters),
                .b_columns = {group_filters(), 1},
                .packed = static_cast<const T*>(call.packed),
                .c = call.out<T>() + first,
                .c_rows = Walk(pixels(), filters),
                .bias = bias ? bias + first : nullptr,
                .epilogue = call.epilogue},
               call.threads);
    }
  }

  Index filter_gradient_scratch(Threads threads) const {
    return input_border().most_bytes(height, width) + partial_sums(threads).scratch();
  }

  /// The transposed patches times `upstream`.
  void filter_gradient(const T* input, const T* upstream, const Call& call) const {
    const Border border = input_border();
    const auto* padded = static_cast<const T*>(border.apply(input, call.scratch, call.threads));
    const auto over_images = [&](Range range, T* result, Threads threads) {
      const Index image_pixels = height.output * width.output;
      for (Index group = 0; group < products(); ++group) {
        const Index first = group * group_filters();
        multiply({.a = padded + range.begin * border.padded_height() * border.padded_width() * channels +
                       group * group_channels(),
                  .a_rows = patch(),
                  .a_depth = patch_corners(range.size()),
                  .b = upstream + range.begin * image_pixels * filters + first,
                  .b_depth = Walk(range.size() * image_pixels, filters),
                  .b_columns = {group_filters(), 1},
                  .c = result + first,
                  .c_rows = Walk(depth(), filters)},
                 threads);
      }
    };
    partial_sums(call.threads)
        .run(images, pixels() * (channels + filters), over_images, call.scratch + border.bytes(), call.out<T>());
  }

  Index input_gradient_scratch(Threads) const { return upstream_border().most_bytes(height, width); }

  /// Pixels whose positions agree modulo the stride are reached by the same taps, so each such
  /// phase is a product of its own and no multiplication is spent on inserted zeros.
  void input_gradient(const T* upstream, const T* weights, const T* bias, const Call& call) const {
    const Border border = upstream_border();
    const auto* padded = static_cast<const T*>(border.apply(upstream, call.scratch, call.threads));
    const Index row = border.padded_width() * filters;
    const Index tap = group_channels() * filters;
    const Index phases = height.stride * width.stride;
    for (Index task = 0; task < phases * products(); ++task) {
      const Index group = task / phases;
      const Phase y(height, task % phases / width.stride);
      const Phase x(width, task % width.stride);
      if (y.pixels == 0 || x.pixels == 0) continue;
      const Index first = group * group_channels();
      multiply({.a = padded + (border.top + y.first_output) * row + (border.left + x.first_output) * filters +
                     group * group_filters(),
                .a_rows = {{images, border.padded_height() * row}, {y.pixels, row}, {x.pixels, filters}},
                .a_depth = {{y.taps, -y.output_step * row}, {x.taps, -x.output_step * filters}, {group_filters(), 1}},
                .b = weights + (y.first_tap * width.taps + x.first_tap) * tap + group * group_filters(),
                .b_depth = {{y.taps, y.tap_step * width.taps * tap}, {x.taps, x.tap_step * tap}, {group_filters(), 1}},
                .b_columns = {group_channels(), filters},
                .c = call.out<T>() + (y.first_pixel * width.input + x.first_pixel) * channels + first,
                .c_rows = {{images, height.input * width.input * channels},
                           {y.pixels, height.stride * width.input * channels},
                           {x.pixels, width.stride * channels}},
                .bias = bias ? bias + first : nullptr,
                .epilogue = call.epilogue},
               call.threads);
    }
  }

 private:
  /// The input pixels `first_pixel + i * stride` of one axis. Through tap `first_tap + j * tap_step`,
  /// pixel `i` feeds output `first_output + i - j * output_step`.
  struct Phase {
    Index first_pixel, pixels, tap_step, output_step;
    Index first_tap = 0, taps = 0, first_output = 0;

    [[gnu::noinline]] Phase(const Slide& slide, Index first)
        : first_pixel(first),
          pixels(std::max<Index>(0, ceil_divide(slide.input - first, slide.stride))),
          tap_step(slide.stride / std::gcd(slide.stride, slide.dilation)),
          output_step(slide.dilation * tap_step / slide.stride) {
      for (Index tap = slide.taps - 1; tap >= 0; --tap) {
        const Index position = first + slide.before - tap * slide.dilation;
        if (position % slide.stride != 0) continue;
        first_tap = tap;
        first_output = position / slide.stride;
        ++taps;
      }
    }
  };

  Index products() const { return Depthwise ? 1 : groups; }

  void multiply(const Product<T>& product, Threads threads) const {
    if constexpr (Depthwise) {
      DepthwiseProduct<T>{product, channels}.run(threads);
    } else {
      product.run(threads);
    }
  }

  Index group_channels() const { return channels / groups; }
  Index group_filters() const { return filters / groups; }

  PartialSums<T> partial_sums(Threads threads) const { return {depth() * filters, threads}; }

  [[gnu::noinline]] Border input_border() const {
    return {images,        height.input,   width.input,  channels * Index{sizeof(T)},
            height.before, height.after(), width.before, width.after()};
  }

  [[gnu::noinline]] Border upstream_border() const {
    const auto before = [](const Slide& slide) {
      return std::max<Index>(0, (slide.span() - 1 - slide.before) / slide.stride);
    };
    const auto after = [](const Slide& slide) {
      return std::max<Index>(0, (slide.input - 1 + slide.before) / slide.stride + 1 - slide.output);
    };
    return {images,         height.output, width.output,  filters * Index{sizeof(T)},
            before(height), after(height), before(width), after(width)};
  }

  /// Where each output pixel's patch starts, in `count` padded images.
  [[gnu::noinline]] Walk patch_corners(Index count) const {
    const Border border = input_border();
    const Index row = border.padded_width() * channels;
    return {{count, border.padded_height() * row},
            {height.output, height.stride * row},
            {width.output, width.stride * channels}};
  }

  /// The elements of one patch, in the order of the filter's rows.
  [[gnu::noinline]] Walk patch() const {
    const Index row = input_border().padded_width() * channels;
    return {{height.taps, height.dilation * row}, {width.taps, width.dilation * channels}, {group_channels(), 1}};
  }
};

}  // namespace tenon::detail
