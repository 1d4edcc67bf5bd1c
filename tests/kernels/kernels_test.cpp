// Each kernel against a plain loop in double, on seeded random odd sizes. This file is built for every instruction
// set, and its sizes are run-time values, so it calls the kernels directly.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <vector>

#include <tenon/kernels/pooling.hpp>
#include <tenon/kernels/softmax.hpp>
#include <tenon/kernels/transpose.hpp>
#include <tenon/kernels/winograd.hpp>

#include "dice.hpp"

using namespace dice;

namespace {

struct Halve {
  static auto value(auto x) { return x * 0.5; }
};

struct Difference {
  static auto value(auto a, auto b) { return a - b; }
};

struct Rectify {
  static auto value(auto x) { return simd::relu(x); }
};

struct MultiplyAdd {
  static auto value(auto x, auto scale, auto shift) { return multiply_add(x, scale, shift); }
};

Slide random_slide(Dice& dice, bool dilated) {
  Slide slide{.taps = dice.size(4), .stride = dice.size(3), .dilation = dilated ? dice.size(2) : 1};
  slide.before = dice.size(slide.taps) - 1;
  slide.input = slide.span() + dice.size(9) - 1;
  slide.output = (slide.input + slide.before + dice.size(slide.taps) - 1 - slide.span()) / slide.stride + 1;
  return slide;
}

/// Calls `visit(input pixel, output pixel, tap)` for every tap that falls inside an image.
void for_each_tap(const Sliding& sliding, const auto& visit) {
  const auto& [images, down, across, channels] = sliding;
  for (Index out = 0; out < images * down.output * across.output; ++out) {
    for (Index tap = 0; tap < down.taps * across.taps; ++tap) {
      const Index y = out / across.output % down.output * down.stride - down.before + tap / across.taps * down.dilation;
      const Index x = out % across.output * across.stride - across.before + tap % across.taps * across.dilation;
      if (y < 0 || y >= down.input || x < 0 || x >= across.input) continue;
      visit((out / (down.output * across.output) * down.input + y) * across.input + x, out, tap);
    }
  }
}

/// With a batch norm and a relu fused on, it gives what those make of the `plain` result. It rolls a copy of the dice.
template <class T, class Kernel>
void check_scaled_convolution(Dice dice, const Kernel& conv, const T* x, const T* w, const T* bias,
                              const std::vector<T>& plain) {
  const Extents shape{conv.pixels(), conv.filters};
  auto scale = dice.values<T>(conv.filters);
  auto shift = dice.values<T>(conv.filters);
  Exact expected(plain.size());
  for (Index i = 0; i < shape.size(); ++i)
    expected[i] = std::max(double{plain[i]} * scale[i % conv.filters] + shift[i % conv.filters], 0.0);

  const Threads threads = dice.threads();
  Result<T> result(shape.size(), threads, conv.forward_scratch(threads));
  const auto row = [&](T* values) { return Buffer{values, {conv.filters}, dtype<T>}.broadcast_to(shape); };
  const MapOperand operands[]{result.call.result.broadcast_to({shape.size()}), row(scale.data()), row(shift.data())};
  const Map maps[]{{map_loop<MultiplyAdd, T, T, T, T>, operands, 3, sizeof(T), MapRole::scale_and_shift},
                   {map_loop<Rectify, T, T>, operands, 1, sizeof(T), MapRole::relu}};
  result.call.epilogue.maps = maps;
  conv.forward(x, w, bias, result.call);
  BOOST_TEST(agree(result.values, expected, 4 * conv.depth()));  // the scales reach 4
}

/// `growth` is how much more a method's rounding errors may be than a plain sum's.
template <class T, class Kernel>
void check_convolution(Dice& dice, const Kernel& conv, Index growth = 1) {
  const Index in = conv.channels / conv.groups;
  const Index out = conv.filters / conv.groups;
  const auto x = dice.values<T>(conv.images * conv.height.input * conv.width.input * conv.channels);
  const auto w = dice.values<T>(conv.depth() * conv.filters);
  const auto bias = dice.values<T>(conv.filters);
  const auto upstream = dice.values<T>(conv.pixels() * conv.filters);

  Exact y(upstream.size());
  Exact dx(x.size());
  Exact dw(w.size());
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = bias[i % conv.filters];
  for_each_tap(conv, [&](Index from, Index to, Index tap) {
    for (Index f = 0; f < conv.filters; ++f) {
      for (Index c = 0; c < in; ++c) {
        const Index at_x = from * conv.channels + f / out * in + c;
        const Index at_w = (tap * in + c) * conv.filters + f;
        const Index at_y = to * conv.filters + f;
        y[at_y] += double{x[at_x]} * w[at_w];
        dx[at_x] += double{upstream[at_y]} * w[at_w];
        dw[at_w] += double{upstream[at_y]} * x[at_x];
      }
    }
  });

  const Threads threads = dice.threads();
  const Result<T> forward(std::ssize(y), threads, conv.forward_scratch(threads));
  conv.forward(x.data(), w.data(), bias.data(), forward.call);
  BOOST_TEST(agree(forward.values, y, growth * conv.depth()));
  check_scaled_convolution(dice, conv, x.data(), w.data(), bias.data(), forward.values);
  const Result<T> backward(std::ssize(x), threads, conv.input_gradient_scratch(threads));
  conv.input_gradient(upstream.data(), w.data(), nullptr, backward.call);
  BOOST_TEST(agree(backward.values, dx, growth * conv.height.taps * conv.width.taps * out));
  const Result<T> filter(std::ssize(w), threads, conv.filter_gradient_scratch(threads));
  conv.filter_gradient(x.data(), upstream.data(), filter.call);
  BOOST_TEST(agree(filter.values, dw, growth * (conv.pixels() + growth - 1)));
}

/// Within `ulps` roundings of the standard library, relative to the result or to `floor` if that is larger.
template <class T>
void check_function(const char* name, simd::Vector<T> (*function)(simd::Vector<T>), double (*exact)(double),
                    double ulps, double floor = 0) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> inputs{
      0, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN(), 1, 4, 200, 1000};
  for (int step = -300; step < 45; ++step) inputs.push_back(static_cast<T>(std::pow(1.1, step)));
  for (const T magnitude : inputs) {
    for (const T x : {magnitude, -magnitude}) {
      T actual = 0;
      function(x).store(&actual, 1);
      const auto expected = static_cast<T>(exact(x));
      const double tolerance = ulps * Limits::epsilon() * std::max<double>(std::abs(expected), floor) + Limits::min();
      const bool same = actual == expected || (std::isnan(actual) && std::isnan(expected));
      if (same || (std::isfinite(expected) && std::abs(actual - expected) <= tolerance)) continue;
      BOOST_ERROR(name << "(" << x << ") is " << actual << ", not " << expected);
    }
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(kernels, Dice)

BOOST_AUTO_TEST_CASE_TEMPLATE(products_match_a_plain_loop_in_every_layout, T, FloatAndDouble) {
  for (int trial = 0; trial < 150; ++trial) {
    const Index m = trial % 3 == 0 ? 1 : size(trial % 5 == 0 ? 130 : 20);
    const Index k = size(trial % 4 == 0 ? 1200 : 40) - 1;
    const Index n = trial % 7 == 0 ? 64 * size(4) : size(trial % 2 == 0 ? 300 : 20);
    const bool flip_a = flip();
    const bool flip_b = flip();
    const bool relu = flip();
    const auto a = values<T>(m * k);
    auto b = values<T>(k * n);
    const auto bias = values<T>(flip() ? n : 0);

    Exact expected(m * n);
    for (Index at = 0; at < m * n; ++at) {
      const Index i = at / n;
      const Index j = at % n;
      double sum = bias.empty() ? 0 : bias[j];
      for (Index p = 0; p < k; ++p)
        sum += double{a[flip_a ? p * m + i : i * k + p]} * b[flip_b ? j * k + p : p * n + j];
      expected[at] = (relu ? std::max(sum, 0.0) : sum) / 2;
    }

    const Packer& packer = flip_b ? MatrixPacker<T, 1, true>::packer : MatrixPacker<T, 1>::packer;
    const Bytes packed = pack_with(packer, {{b.data(), flip_b ? Extents{n, k} : Extents{k, n}, dtype<T>}});

    Result<T> result(m * n, threads());
    const MapOperand itself = result.call.result.broadcast_to({m * n});
    const Map maps[]{{map_loop<Rectify, T, T>, &itself, 1, sizeof(T), MapRole::relu},
                     {map_loop<Halve, T, T>, &itself, 1, sizeof(T)}};
    Product<T>{.a = a.data(),
               .a_rows = Walk(m, flip_a ? 1 : k),
               .a_depth = Walk(k, flip_a ? m : 1),
               .b = b.data(),
               .b_depth = Walk(k, flip_b ? 1 : n),
               .b_columns = {n, flip_b ? k : 1},
               .packed = flip() ? reinterpret_cast<const T*>(packed.data()) : nullptr,
               .c = result.values.data(),
               .c_rows = Walk(m, n),
               .bias = bias.empty() ? nullptr : bias.data(),
               .epilogue = {std::span(maps).subspan(relu ? 0 : 1), result.values.data()}}
        .run(result.call.threads);
    BOOST_TEST(agree(result.values, expected, k), m << " by " << k << " by " << n);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_row_times_a_narrow_matrix_matches_a_plain_loop, T, FloatAndDouble) {
  for (Index n = 1; is_narrow<T>(n); ++n) {
    for (Index k = 0; k < 4 * simd::Vector<T>::width; k += simd::Vector<T>::width) {
      const auto a = values<T>(k);
      auto b = values<T>(k * n);
      const auto bias = values<T>(n);
      Exact expected(bias.begin(), bias.end());
      for (Index at = 0; at < k * n; ++at) expected[at % n] += double{a[at / n]} * b[at];
      const Bytes packed = pack_with(MatrixPacker<T, 1>::packer, {{b.data(), {k, n}, dtype<T>}});
      const T* by_column = reinterpret_cast<const T*>(packed.data()) + k * panel_width<T>;
      std::vector<T> c(n);
      multiply_by_columns(a.data(), k, by_column, n, bias.data(), c.data());
      BOOST_TEST(agree(c, expected, k));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(transposes_in_squares_match_a_plain_loop, T, FloatAndDouble) {
  for (int trial = 0; trial < 40; ++trial) {
    const Index matrices = size(3);
    const Index rows = simd::Vector<T>::width + size(90) - 1;
    const Index columns = simd::Vector<T>::width + size(30) - 1;
    auto x = values<T>(matrices * rows * columns);
    Exact expected(x.size());
    for (Index at = 0; at < std::ssize(x); ++at)
      expected[at] = x[(at / (rows * columns) * columns + at % columns) * rows + at / columns % rows] / 2;

    Result<T> result(std::ssize(x), threads());
    const Buffer input{x.data(), {matrices, columns, rows}, dtype<T>};
    const MapOperand itself = result.call.result.broadcast_to({std::ssize(x)});
    const Map halve{map_loop<Halve, T, T>, &itself, 1, sizeof(T)};
    result.call.inputs = {&input, 1};
    result.call.epilogue.maps = {&halve, 1};
    BOOST_TEST(transpose_matrices<T>({{matrices, rows * columns}, {rows, 1}, {columns, rows}}, result.call));
    BOOST_TEST(agree(result.values, expected, 0));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(convolutions_and_their_gradients_match_a_plain_loop, T, FloatAndDouble) {
  for (int trial = 0; trial < 40; ++trial) {
    const auto sizes = [&](Index groups, Index in, Index out) {
      return ConvolutionSizes{
          {size(7), random_slide(*this, true), random_slide(*this, true), in * groups}, out * groups, groups};
    };
    check_convolution<T>(*this, Convolution<T>{sizes(size(2), size(37), size(70))});
    check_convolution<T>(*this, Convolution<T, true>{sizes(1 + size(40), 1, 1)});
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(winograd_and_its_gradients_match_a_plain_loop, T, FloatAndDouble) {
  const auto slide = [&](Index most) {
    Slide made{.input = 2 + size(most), .taps = 3, .before = size(4) - 1};
    made.output = made.input + made.before + size(3) - 3;
    return made;
  };
  constexpr Index width = simd::Vector<T>::width;
  for (int trial = 0; trial < 16; ++trial) {
    // The first trials are deeper than one block, and wide enough for threads to share a filter gradient.
    const bool large = trial < 2;
    const ConvolutionSizes sizes{
        {large ? 1 : size(5), slide(large ? 4 : 17), slide(large ? 4 : 17), large ? 528 : width * size(5)},
        large ? 80 : width * size(7)};
    check_convolution<T>(*this, Winograd<T, 2>{sizes}, 2);
    check_convolution<T>(*this, Winograd<T, 4>{sizes}, 10);  // its transforms scale values by up to 8
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(pools_and_their_gradients_match_a_plain_loop, T, FloatAndDouble) {
  for (int trial = 0; trial < 300; ++trial) {
    const Pooling<T> pool{{size(5), random_slide(*this, false), random_slide(*this, false), size(45)}};
    const Index depth = pool.channels;
    const auto x = values<T>(pool.images * pool.height.input * pool.width.input * depth);
    const auto upstream = values<T>(pool.images * pool.height.output * pool.width.output * depth);
    const auto for_each_pair = [&](const auto& visit) {
      for_each_tap(pool, [&](Index from, Index to, Index) {
        for (Index c = 0; c < depth; ++c) visit(from * depth + c, to * depth + c);
      });
    };
    Exact largest(upstream.size(), -1e9);
    Exact count(upstream.size());
    for_each_pair([&](Index from, Index to) {
      largest[to] = std::max<double>(largest[to], x[from]);
      ++count[to];
    });
    Exact mean(upstream.size());
    Exact largest_slope(x.size());
    Exact mean_slope(x.size());
    for_each_pair([&](Index from, Index to) {
      mean[to] += x[from] / count[to];
      mean_slope[from] += upstream[to] / count[to];
      if (x[from] == largest[to]) largest_slope[from] += upstream[to];
    });

    const typename Pooling<T>::Counted inside{{0, pool.height.input}, {0, pool.width.input}};
    const Result<T> forward(std::ssize(upstream), threads());
    const Result<T> backward(std::ssize(x), threads());
    pool.maximum(x.data(), forward.call);
    pool.maximum_gradient(x.data(), forward.values.data(), upstream.data(), backward.call);
    BOOST_TEST((agree(forward.values, largest, 0) && agree(backward.values, largest_slope, 16)));
    pool.average(x.data(), inside, forward.call);
    pool.average_gradient(upstream.data(), inside, backward.call);
    BOOST_TEST((agree(forward.values, mean, 16) && agree(backward.values, mean_slope, 16)));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_match_a_plain_loop, T, FloatAndDouble) {
  for (int trial = 0; trial < 80; ++trial) {
    const Index outer = size(3);
    const Index inner = flip() ? 1 : size(flip() ? 12 : 600);
    const Index length = size(inner == 1 && flip() ? 9000 : 200);
    const auto x = values<T>(outer * length * inner);
    Exact sums(outer * inner);
    Exact least(outer * inner, 1e9);
    for (Index i = 0; i < std::ssize(x); ++i) {
      const Index at = i / (length * inner) * inner + i % inner;
      sums[at] += x[i];
      least[at] = std::min<double>(least[at], x[i]);
    }
    std::vector<T> result(outer * inner);
    std::vector<T> partials(3 * inner);
    Reduction<SumFold, T>::run(x.data(), outer, length, inner, result.data(), partials.data(), threads());
    BOOST_TEST(agree(result, sums, length));
    Reduction<MinFold, T>::run(x.data(), outer, length, inner, result.data(), partials.data(), threads());
    BOOST_TEST(agree(result, least, 0));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(softmax_matches_a_plain_loop, T, FloatAndDouble) {
  for (Index length = 1; length < 100; length += 3) {
    auto row = values<T>(length);
    double sum = 0;
    for (const double logit : row) sum += std::exp(logit);
    Exact expected(length);
    for (Index i = 0; i < length; ++i) expected[i] = std::exp(double{row[i]}) / sum;
    softmax_row(row.data(), length, row.data());
    BOOST_TEST(agree(row, expected, 0));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(elementwise_loops_broadcast_as_a_plain_loop_does, T, FloatAndDouble) {
  for (int trial = 0; trial < 100; ++trial) {
    const Extents whole{size(9), size(9), flip() ? size(flip() ? 70 : 600) : 4 << size(5)};
    Extents part = whole;
    for (int axis = 0; axis < 3; ++axis) part[axis] = flip() ? 1 : whole[axis];
    auto a = values<T>(whole.size());
    auto b = values<T>(part.size());
    Exact expected(a.size());
    for (Index i = 0; i < whole.size(); ++i) {
      const Index plane = i / (whole[1] * whole[2]) % part[0];
      expected[i] = a[i] - b[(plane * part[1] + i / whole[2] % whole[1] % part[1]) * part[2] + i % whole[2] % part[2]];
    }
    const MapOperand operands[]{Buffer{a.data(), whole, dtype<T>}.broadcast_to(whole),
                                Buffer{b.data(), part, dtype<T>}.broadcast_to(whole)};
    const Result<T> result(whole.size(), threads());
    run_map({map_loop<Difference, T, T, T>, operands, 2, sizeof(T)}, result.call.epilogue, whole.size(),
            result.call.threads);
    BOOST_TEST(agree(result.values, expected, 0));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(vector_functions_match_the_standard_library_on_every_kind_of_input, T, FloatAndDouble) {
  check_function<T>("exp", simd::exp, std::exp, 4);
  check_function<T>("expm1", simd::expm1, std::expm1, 6);
  check_function<T>("log", simd::log, std::log, 4);
  check_function<T>("log1p", simd::log1p, std::log1p, 6);
  check_function<T>(
      "log1p_of_fraction",
      [](simd::Vector<T> x) { return simd::log1p_of_fraction(simd::minimum<simd::Vector<T>>(simd::abs(x), 1)); },
      [](double x) { return std::log1p(std::min(std::abs(x), 1.0)); }, 4);
  check_function<T>("sqrt", simd::sqrt, std::sqrt, 0);
  check_function<T>("tanh", simd::tanh, std::tanh, 6);
  check_function<T>("sin", simd::sin, std::sin, 4, 1);
  check_function<T>("cos", simd::cos, std::cos, 4, 1);
  check_function<T>("floor", simd::floor, std::floor, 0);
  check_function<T>("relu", simd::relu, [](double x) { return x < 0 ? 0 : x; }, 0);
  check_function<T>("sigmoid", simd::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4);
  check_function<T>(
      "silu", [](simd::Vector<T> x) { return x * simd::sigmoid(x); }, [](double x) { return x / (1 + std::exp(-x)); },
      4);
  check_function<T>(
      "normal_cdf", [](simd::Vector<T> x) { return simd::normal_cdf(x, simd::normal_pdf(x)); },
      [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }, 4, 1);
}

BOOST_AUTO_TEST_SUITE_END()
