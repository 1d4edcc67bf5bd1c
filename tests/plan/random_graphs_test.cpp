// Builds seeded random expression graphs, and compares what plans compute, after fusion, folding and buffer reuse,
// with a plain evaluation. That carries a derivative beside each value, and so shares nothing with reverse mode.
#include <array>

#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr Index width = 5;
using Rows = Tensor<double, batch, width>;

struct Dual {
  double value = 0;
  double slope = 0;

  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator*(Dual a, Dual b) { return {a.value * b.value, a.slope * b.value + a.value * b.slope}; }
  Dual through(double result, double derivative) const { return {result, derivative * slope}; }
};

using Plain = std::vector<Dual>;

enum class Kind : std::uint8_t {
  add,
  multiply,
  larger,
  tanh,
  relu,
  sin,
  bias,
  product,
  row_sum,
  column_mean,
  scale,
  reshaped,
  count
};

struct Instruction {
  Kind kind;
  std::size_t a;
  std::size_t b;
};

Rows build(Kind kind, const Rows& a, const Rows& b, const Tensor<double, width, width>& w) {
  switch (kind) {
    case Kind::add:
      return a + b;
    case Kind::multiply:
      return tanh(a * b);
    case Kind::larger:
      return where(a > b, a, b * 0.5);
    case Kind::tanh:
      return tanh(a);
    case Kind::relu:
      return relu(a);
    case Kind::sin:
      return sin(a);
    case Kind::bias:
      return a + sum<0>(w * w) * 0.125;
    case Kind::product:
      return matmul(a, w) * 0.25;
    case Kind::row_sum:
      return a + sin(sum<1, keep_dims>(b));
    case Kind::column_mean:
      return a + mean<0>(b);
    case Kind::scale:
      return -1 * a;
    default:
      return reshape<batch, width>(sin(reshape<rest>(transpose(transpose(a)))));
  }
}

Dual plain_element(Kind kind, const Plain& a, const Plain& b, const Plain& w, Index at) {
  const auto tanh_of = [](Dual x) { return x.through(std::tanh(x.value), 1 - std::pow(std::tanh(x.value), 2)); };
  const auto sin_of = [](Dual x) { return x.through(std::sin(x.value), std::cos(x.value)); };
  const auto total = [](Index count, const auto& term) {
    Dual sum;
    for (Index i = 0; i < count; ++i) sum = sum + term(i);
    return sum;
  };
  const Index row = at - at % width;
  const Index column = at % width;
  const Index rows = std::ssize(a) / width;
  switch (kind) {
    case Kind::add:
      return a[at] + b[at];
    case Kind::multiply:
      return tanh_of(a[at] * b[at]);
    case Kind::larger:
      return a[at].value > b[at].value ? a[at] : b[at] * Dual{0.5};
    case Kind::tanh:
      return tanh_of(a[at]);
    case Kind::relu:
      return a[at].value > 0 ? a[at] : Dual{};
    case Kind::bias:
      return a[at] + total(width, [&](Index i) { return w[i * width + column] * w[i * width + column]; }) * Dual{0.125};
    case Kind::product:
      return total(width, [&](Index i) { return a[row + i] * w[i * width + column]; }) * Dual{0.25};
    case Kind::row_sum:
      return a[at] + sin_of(total(width, [&](Index i) { return b[row + i]; }));
    case Kind::column_mean:
      return a[at] +
             total(rows, [&](Index i) { return b[i * width + column]; }) * Dual{1.0 / static_cast<double>(rows)};
    case Kind::scale:
      return a[at] * Dual{-1};
    default:
      return sin_of(a[at]);
  }
}

Plain with_direction(const auto& values, const auto& direction) {
  Plain result;
  for (Index i = 0; i < values.size(); ++i) result.push_back({values.data()[i], direction.data()[i]});
  return result;
}

std::vector<double> values_in(const Plain& plain) {
  std::vector<double> values;
  for (const Dual& element : plain) values.push_back(element.value);
  return values;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(random_graphs)

BOOST_AUTO_TEST_CASE(compiled_results_and_gradients_match_a_plain_evaluation) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const FreshGraph fresh;
    Random random(seed);
    const Rows x = input<double, batch, width>("x");
    const auto w = variable<double, width, width>("w");
    std::vector<Instruction> program;
    std::vector<Rows> tensors{x};
    for (std::size_t i = 0; i < 2 + seed % 25; ++i) {
      // Mostly the newest value, which gives chains to fuse, and sometimes any, which gives branches.
      const std::size_t a = random.uniform() < 0.7 ? i : random.bits() % (i + 1);
      program.push_back({static_cast<Kind>(random.bits() % static_cast<int>(Kind::count)), a, random.bits() % (i + 1)});
      tensors.push_back(build(program[i].kind, tensors[a], tensors[program[i].b], w));
    }
    const std::size_t inner = random.bits() % tensors.size();
    auto forward = compile(inputs(x), outputs(tensors.back(), tensors[inner]));
    auto backward = compile(inputs(x), outputs(gradient(tensors.back(), std::tuple{x, w})));

    for (const Index rows : {7, 1, 23}) {
      const auto x_value = random_array<double, batch, width>(random.bits(), rows);
      const auto x_direction = random_array<double, batch, width>(random.bits(), rows);
      const auto w_value = set_value(w, random_array<double, width, width>(random.bits()));
      const auto w_direction = random_array<double, width, width>(random.bits());
      const Plain plain_w = with_direction(w_value, w_direction);
      std::vector<Plain> plain{with_direction(x_value, x_direction)};
      for (const auto& [kind, a, b] : program) {
        Plain result;
        for (Index at = 0; at < rows * width; ++at)
          result.push_back(plain_element(kind, plain[a], plain[b], plain_w, at));
        plain.push_back(result);
      }
      double slope = 0;
      for (const Dual& element : plain.back()) slope += element.slope;

      BOOST_TEST_CONTEXT("seed " << seed << ", " << rows << " rows") {
        const auto [last, middle] = forward(x_value);
        BOOST_TEST(close(last, values_in(plain.back()), 1e-10));
        BOOST_TEST(close(middle, values_in(plain[inner]), 1e-10));
        const auto [dx, dw] = backward(x_value);
        BOOST_TEST(close(sum(dx * x_direction) + sum(dw * w_direction), {slope}, 1e-10));
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
