
#include "support/malloc_counter.hpp"
#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto queries = dim<"queries">;
constexpr auto keys = dim<"keys">;

/// Causal, masked attention and its gradients, an element at a time.
struct PlainAttention {
  std::vector<double> result, d_q, d_k, d_v;

  PlainAttention(Index heads, const auto& q, const auto& k, const auto& v, const auto& mask, const auto& upstream)
      : result(upstream.size()), d_q(q.size()), d_k(k.size()), d_v(v.size()) {
    const Index depth = q.extent(2) / heads;
    const Index width = v.extent(2) / heads;
    const double scale = 1 / std::sqrt(static_cast<double>(depth));
    for (Index row = 0; row < q.extent(0) * q.extent(1) * heads; ++row) {
      const Index example = row / heads / q.extent(1);
      const Index seen = std::min(k.extent(1), row / heads % q.extent(1) + 1);
      const auto key_row = [&](Index key) { return (example * k.extent(1) + key) * heads + row % heads; };
      std::vector<double> weights(seen), d_weights(seen);
      double total = 0;
      for (Index key = 0; key < seen; ++key) {
        double score = 0;
        for (Index i = 0; i < depth; ++i) score += q.data()[row * depth + i] * k.data()[key_row(key) * depth + i];
        weights[key] = mask(example, key) ? std::exp(score * scale) : 0;
        total += weights[key];
      }
      if (total == 0) continue;
      double mean = 0;
      for (Index key = 0; key < seen; ++key) {
        weights[key] /= total;
        for (Index i = 0; i < width; ++i) {
          result[row * width + i] += weights[key] * v.data()[key_row(key) * width + i];
          d_v[key_row(key) * width + i] += weights[key] * upstream.data()[row * width + i];
          d_weights[key] += v.data()[key_row(key) * width + i] * upstream.data()[row * width + i];
        }
        mean += weights[key] * d_weights[key];
      }
      for (Index key = 0; key < seen; ++key) {
        const double d_score = weights[key] * (d_weights[key] - mean) * scale;
        for (Index i = 0; i < depth; ++i) {
          d_q[row * depth + i] += d_score * k.data()[key_row(key) * depth + i];
          d_k[key_row(key) * depth + i] += d_score * q.data()[row * depth + i];
        }
      }
    }
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(attention, FreshGraph)

BOOST_AUTO_TEST_CASE_TEMPLATE(attention_matches_pytorch, T, FloatAndDouble) {
  const auto q = [] { return placeholder<T, batch, queries, 4>("q"); };
  const auto k = [] { return placeholder<T, batch, keys, 4>("k"); };
  const auto v = [] { return placeholder<T, batch, keys, 2>("v"); };
  {
    Reference<T> reference("attention", "plain");
    BOOST_TEST(reference.matches(tenon::attention(q(), k(), v())));
  }
  {
    Reference<T> reference("attention", "heads_and_padding");
    BOOST_TEST(reference.matches(tenon::attention<2>(q(), k(), v(), placeholder<bool, batch, keys>("mask"))));
  }
  {
    Reference<T> reference("attention", "shared_mask");
    BOOST_TEST(reference.matches(tenon::attention(q(), k(), v(), placeholder<bool, 1, queries, keys>("mask"))));
  }
  {
    Reference<T> reference("attention", "causal_with_an_axis_of_heads");
    BOOST_TEST(reference.matches(tenon::attention<causal_upper_left>(
        placeholder<T, 1, 2, 4, 3>("q"), placeholder<T, 1, 2, 3, 3>("k"), placeholder<T, 1, 2, 3, 2>("v"))));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(self_attention_matches_pytorch, T, FloatAndDouble) {
  {
    Reference<T> reference("attention", "self");
    BOOST_TEST(reference.matches(placeholder<T, 2, 5, 6>("x") | self_attention<2>("attn")));
  }
  {
    Reference<T> reference("attention", "self_masked");
    const auto mask = placeholder<bool, batch, keys>("mask");
    BOOST_TEST(reference.matches(placeholder<T, batch, keys, 6>("x") | self_attention<2, causal>("attn", mask)));
  }
}

BOOST_AUTO_TEST_CASE(large_odd_sizes_on_three_threads_match_a_plain_loop) {
  const auto q = placeholder<float, batch, queries, 57>();
  const auto k = placeholder<float, batch, keys, 57>();
  const auto v = placeholder<float, batch, keys, 111>();
  const auto mask = placeholder<bool, batch, keys>();
  const auto upstream = placeholder<float, batch, queries, 111>();
  const auto y = tenon::attention<3, causal_upper_left>(q, k, v, mask);
  const auto [d_q, d_k, d_v] = gradient(y * upstream, std::tuple{q, k, v});
  auto f = compile(inputs(q, k, v, mask, upstream), outputs(y, d_q, d_k, d_v), {.threads = 3});

  // 97 and 145 leave a block of one query.
  for (const auto& [examples, rows, columns] : {std::tuple{2, 97, 131}, {1, 145, 77}, {1, 1, 1}}) {
    const auto qs = random_array<float, batch, queries, 57>(1, examples, rows);
    const auto ks = random_array<float, batch, keys, 57>(2, examples, columns);
    const auto vs = random_array<float, batch, keys, 111>(3, examples, columns);
    const auto upstreams = random_array<float, batch, queries, 111>(4, examples, rows);
    Array<bool, batch, keys> seen(examples, columns);
    for (Index i = 0; i < seen.size(); ++i) seen.data()[i] = i % 7 != 5;  // hides the second example's first key
    const PlainAttention expected(3, qs, ks, vs, seen, upstreams);
    const auto actual = f(qs, ks, vs, seen, upstreams);
    BOOST_TEST(close(std::get<0>(actual), expected.result));
    BOOST_TEST(close(std::get<1>(actual), expected.d_q));
    BOOST_TEST(close(std::get<2>(actual), expected.d_k));
    BOOST_TEST(close(std::get<3>(actual), expected.d_v));
  }
}

BOOST_AUTO_TEST_CASE(a_fully_masked_row_gives_zeros_and_finite_gradients) {
  const auto q = variable("q", Array<float, 1, 2, 2>());
  const auto v =
      variable("v", expand_dims<0>(Array<float, 2, 2>{{1, 0}, {0, 1}}));  // so that the result is the weights
  const auto y = tenon::attention(q, q, v, expand_dims<0>(Array<bool, 2, 2>{{true, true}, {false, false}}));
  BOOST_TEST(close(y, {0.5, 0.5, 0, 0}));
  BOOST_TEST(close(gradient(y, q), {0, 0, 0, 0}));
  BOOST_TEST(close(gradient(y, v), {0.5, 0.5, 0.5, 0.5}));
}

BOOST_AUTO_TEST_CASE(huge_scores_stay_finite) {
  const auto column = [](int first, int second) { return reshape<1, 2, 1>(Array<float, 2>{first, second}); };
  BOOST_TEST(close(tenon::attention(column(1, -1), column(1000, 1001), column(0, 1)), {0.731059, 0.268941}));
}

BOOST_AUTO_TEST_CASE(no_keys_give_zeros_and_no_queries_nothing) {
  const auto q = random_array<float, 1, queries, 2>(1, 2);
  const Array<float, 1, keys, 2> none(0);
  BOOST_TEST(close(tenon::attention(q, none, none), {0, 0, 0, 0}));
  BOOST_TEST(tenon::attention(none, q, q).empty());
}

BOOST_AUTO_TEST_CASE(the_op_on_arrays_equals_the_layer) {
  const auto x = random_array<float, 2, 5, 6>(1);
  const auto y = variable("x", x) | self_attention<2>("attn", {.initializer = normal(0, 1)});
  const auto w_qkv = eval(AnyTensor(graph.data().named("attn/W_qkv")).as<float, 6, 18>());
  const auto w_out = eval(AnyTensor(graph.data().named("attn/W_out")).as<float, 6, 6>());
  BOOST_TEST(close(self_attention<2>(x, w_qkv, Array<float, 18>(), w_out, Array<float, 6>()), y));
  static_assert(parameter_count<decltype(self_attention<2>("attn")), Shape<batch, keys, 6>> == 168);
}

BOOST_AUTO_TEST_CASE(memory_grows_with_the_length_and_not_its_square) {
  const auto x = placeholder<float, 1, keys, 8>();
  const auto y = x | self_attention<2>("attn");
  auto f = compile(inputs(x), outputs(gradient(y, x)), {.threads = 1});
  f.reserve(keys, 1024);
  const Index bytes = f.arena_bytes();
  f.reserve(keys, 4096);
  BOOST_TEST(f.arena_bytes() <= 4 * bytes);

  const auto in = random_array<float, 1, keys, 8>(1, 50);
  Array<float, 1, keys, 8> out(50);
  BOOST_TEST(allocations_in([&] { f.run(in, out); }) == 0);
}

BOOST_AUTO_TEST_CASE(a_second_gradient_is_refused_by_name) {
  const auto x = placeholder<float, 1, 2, 2>();
  const auto first = gradient(tenon::attention(x, x, x), x);
  BOOST_TEST(throws([&] { gradient(first, x); }, {"attention_gradient", "cannot be differentiated"}));
}

BOOST_AUTO_TEST_SUITE_END()
