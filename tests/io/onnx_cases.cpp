// The C++ half of onnx_cases_test.py: exports every op, each group with Tenon's own results. Usage: onnx_cases
// OUTPUT_DIRECTORY
#include <cstdio>
#include <filesystem>
#include <limits>
#include <span>
#include <string>

#include <tenon/fit/accuracy.hpp>
#include <tenon/io.hpp>

using namespace tenon;

namespace {

constexpr auto steps = dim<"steps">;
constexpr auto height = dim<"height">;
constexpr auto width = dim<"width">;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// Writes `<name>.onnx`, and `<name>.npz` with the value of each input and output.
class Case {
 public:
  Case(const std::filesystem::path& output_directory, const std::string& name, Index batch_size, Index step_count)
      : batch_size(batch_size), step_count(step_count), stem_(output_directory / name) {}

  const Index batch_size;
  const Index step_count;

  template <class T, auto... D>
  auto given(const Array<T, D...>& values) {
    const std::string name = "in" + std::to_string(inputs_.size());
    const auto x = input<T, D...>(name);
    graph_.runtime().feed(x, values);
    inputs_.push_back(x.node());
    arrays_.emplace(name, values);
    return x;
  }

  template <auto... D>
  auto normal_input(Integer auto... sizes) {
    Array<float, D...> values(sizes...);
    for (float& value : values) value = static_cast<float>(random_.normal());
    return given(values);
  }

  /// A `[batch]` input that repeats `pattern`.
  auto repeated_input(const std::vector<int>& pattern) {
    Array<int, batch> values(batch_size);
    for (Index i = 0; i < batch_size; ++i) values(i) = pattern[i % pattern.size()];
    return given(values);
  }

  template <class... Y>
  void expect(const Y&... results) {
    (outputs_.push_back(results.node()), ...);
  }

  /// Untyped, so that a hundred outputs do not make a hundred instantiations.
  void write() {
    for (const AnyVariable& variable : get_all_variables()) {
      const detail::Buffer values = variable.node()->storage->read();
      for (float& value : std::span(values.as<float>(), values.shape.size()))
        value += 0.05f * static_cast<float>(random_.normal());
      variable.node()->storage->mark_changed();
    }
    detail::evaluate(graph_.data(), outputs_);
    OnnxOptions options;
    for (detail::Node* output : outputs_) {
      const detail::Buffer values = detail::in_mode(output, Mode::inference)->storage->buffer();
      AnyArray copy(detail::Unset{}, values.shape, values.dtype, "");
      detail::copy_bytes(copy.buffer().data, values.data, values.bytes());
      options.output_names.push_back(detail::join({"out", options.output_names.size(), "_", output->type}));
      arrays_.emplace(options.output_names.back(), copy);
    }
    detail::onnx::write(stem_.string() + ".onnx", detail::onnx::build_model(inputs_, outputs_, options));
    write_npz(stem_.string() + ".npz", arrays_, {.compress = true});
  }

 private:
  Graph graph_;
  DefaultGraphGuard guard_{graph_};
  std::filesystem::path stem_;
  Random random_{1};
  std::vector<detail::Node*> inputs_;
  std::vector<detail::Node*> outputs_;
  NamedArrays arrays_;
};

void elementwise(Case& c) {
  const auto x = c.normal_input<batch, 5>(c.batch_size);
  const auto y = c.normal_input<5>();
  const auto positive = abs(x) + 0.1;
  c.expect(x + y, x - y, x * y, x / y, -x, sign(x), square(x), reciprocal(x), sqrt(positive), rsqrt(positive));
  c.expect(pow(positive, y), exp(x), log(positive), sin(x), cos(x), tan(x), atan(x), erf(x));
  c.expect(expm1(x), expm1(x * 1e-6), log1p(positive), log1p(x * 1e-6), floor(x), ceil(x), round(x * 3));
  c.expect(relu(x), tanh(x), sigmoid(x), gelu(x), silu(x), softplus(x * 50), leaky_relu(x, 0.2), leaky_relu(x, y));
  c.expect(elu(x, 0.7), elu(x, y), maximum(x, y), minimum(x, y), clip(x, -0.5, 0.5), clip(x, -abs(y), abs(y)));

  const auto a = x < y;
  const auto b = x >= 0;
  const auto whole = cast<int>(x * 9);
  c.expect(a, b, x <= y, x > y, whole == 1, whole != 1, a && b, a || b, !a, a == b, a < b, is_finite(log(x)));
  c.expect(where(a, x, y), where(a, b, !b), whole, whole / 2, abs(whole), cast<double>(x), cast<bool>(whole));
}

void reductions(Case& c) {
  const auto x = c.normal_input<batch, 3, 5>(c.batch_size);
  const auto w = c.normal_input<5, 4>();
  const auto labels = c.given(Array<int, 3>{4, 0, 2});
  c.expect(sum(x), sum<1>(x), mean<0, -1, keep_dims>(x), max<1>(x), logsumexp<1>(x), sum(x > 0));
  c.expect(argmax<1>(x), argmin<-1, keep_dims>(x), any<1>(x > 1), all<2>(x > -1));
  c.expect(any<0>(x > 1), all<0>(x > -1), logsumexp<0>(x), softmax<0>(x), sum<-1>(x), mean<-1>(x), max<-1>(x));
  if (c.batch_size > 0) c.expect(min(x), argmax(x));
  const auto with_nan = where(x > 1, not_a_number, x);
  c.expect(max<1>(with_nan), min<2>(with_nan), argmax<1>(with_nan), argmin<2>(with_nan));
  const auto tied = round(sum<1>(with_nan));
  const auto classes = c.repeated_input({4, 0, 2});
  c.expect(accuracy(tied, classes), accuracy<per_example>(tied, classes), softmax_cross_entropy(sum<1>(x), classes));
  c.expect(accuracy<per_example>(zeros_like(tied), classes), top_k_accuracy<3, per_example>(tied, classes));
  const auto masked = where(sum<2, keep_dims>(x) > 0, x, -infinity);
  c.expect(softmax(x), softmax<1>(x), log_softmax(x), softmax(masked), log_softmax(masked), logsumexp<2>(masked));
  c.expect(softmax_cross_entropy(sum<0>(x), labels), mean_squared_error(x, x * x));
  c.expect(matmul(x, w), matmul(x, transpose(x)), matmul(x, sum<1>(w)), x | dense<2>("a"), sum<1>(x) | dense<2>("b"));
  c.expect(softmax_cross_entropy(x, softmax(-x), 0.1), binary_cross_entropy(sigmoid(x), sigmoid(-x)));
  c.expect(softmax_cross_entropy(sum<1>(x), classes, abs(sum<0, 1>(x)) + 1, {.ignore_index = 1}), norm<1>(x));
  c.expect(sigmoid_cross_entropy(x, sigmoid(-x)), huber_loss(x, -x), mean_absolute_error(x, -x));
  c.expect(gradient(mean(matmul(x, w)), w), matmul(transpose(sum<1>(x)), sum<2>(x)), sum<0, keep_dims>(x > 0));
  c.expect(sum(sum(x)), max(sum(x)), sum(sum(x > 0)), logsumexp(x), log_softmax<0>(x));
}

void shapes(Case& c) {
  const auto x = c.normal_input<batch, steps, 6>(c.batch_size, 5);
  const auto list = c.given(Array<std::uint8_t, 2, 2>{{1, 4}, {1, 0}});
  c.expect(x, flatten(x), reshape<batch * steps, 2, 3>(x), expand_dims<1>(x), transpose<2, 0, -2>(x), stop_gradient(x));
  c.expect(get_shape(x), get_size(x), get_rank(x), ones_like(x),
           transpose(ensure_shape<dim<"n">, steps, 6>(x)) | flatten());
  c.expect(slice<1, 1>(x), slice<1, -3, -1>(x), slice<1, 0, to_end, 2>(x), slice<-1, 1, 6, 3>(x), slice_at<1, -1>(x));
  const auto [left, middle, right] = split<2, 3>(x);
  const auto [head, tail] = split<1, 2, rest>(x);
  c.expect(left, middle, right, head, tail, concat<1>(x, x, head), stack<-1>(x, -x), pad<1, 2, 1>(x, 7));
  c.expect(slice<0, 0>(x), concat<0>(x, x), pad<0, 1, 0>(x, 7), pad<1, 1, 1>(x > 0, true),
           gradient(sum(mean<1>(x)), x));
  c.expect(gradient(logsumexp<1>(x), x), gradient(pow(x * x, abs(x) + 1), x));
  c.expect(tile<1, 2, 3>(x), broadcast_to<batch, steps, 6>(sum<0, 1>(x)), ones_like(slice<1, 1, to_end, 3>(x)));
  c.expect(gather<1>(x, list), scatter_add<1>(x, list, gather<1>(x, list)), list | embedding<5, 3>("table"));
  c.expect(pick(x, argmin<2>(x)), one_hot<6>(argmax<2>(x)), one_hot<5, int>(list));
  c.expect(floor(random_uniform_like(x, 2.1, 2.9)), round(random_normal<float, batch, 3>(5, 0.01)));
}

void windows_over(Case& c, const auto& x) {
  c.expect(x | conv2d<5, 3>("a") | relu() | prelu("slope") | batch_norm("bn") | max_pool<2>());
  c.expect(x | conv2d<6, kernel<2, 3>, stride<2, 1>, dilation<1, 2>, groups<2>, padding<0, 1, 2, 0>>("b"));
  c.expect(x | conv2d<4, 4, same, stride<2>>("c"), x | conv2d<4, 2, same, dilation<3>, no_bias>("d"));
  c.expect(x | conv2d_transpose<6, 3, stride<2>, padding<1>, output_padding<1>, groups<2>>("e"));
  c.expect(x | conv2d_transpose<2, kernel<5, 1>, stride<2>, same>("f"));
  c.expect(max_pool<3, stride<2>, padding<1>>(x), max_pool<2, ceil_mode>(x), max_pool<3, stride<2>, same>(x));
  c.expect(max_pool<2, padding<1>, ceil_mode>(x), avg_pool<3, stride<2>, padding<1>, ceil_mode>(x));
  c.expect(avg_pool<3, padding<1>, exclude_padding>(x), avg_pool<2, same>(x), global_avg_pool(x), global_max_pool(x));
  c.expect(x | conv2d<2, 3, same, stride<2, 3>, dilation<2>>("g"), x | conv2d<2, 1, same, stride<4>>("h"));
  c.expect(avg_pool<2, padding<1>, ceil_mode>(x), avg_pool<3, stride<2>, padding<1>, ceil_mode, exclude_padding>(x));
  c.expect(max_pool<kernel<3, 2>, stride<2, 3>, padding<1>, ceil_mode>(x), avg_pool<3, ceil_mode>(x));
  c.expect(avg_pool<4, stride<3>, same>(x), x | group_norm<2>("i"));
  c.expect(upsample<kernel<2, 3>>(x), upsample<3, interpolate>(x), flatten(max_pool<2>(x) + avg_pool<2>(x)));
}

void signals(Case& c) {
  const auto x = c.normal_input<batch, steps, 4>(c.batch_size, c.step_count);
  c.expect(x | conv1d<1, 1, stride<4>, same>("g"), x | conv1d<2, 3, stride<2>, dilation<2>, same>("h"));
  c.expect(max_pool<1, stride<2>, same>(x), avg_pool<2, stride<5>, same>(x), max_pool<4, stride<3>, same>(x));
  c.expect(x | conv1d<3, 3, causal, dilation<2>>("a"), x | conv1d<2, 3, same>("i"), avg_pool<3, stride<1>, same>(x));
  c.expect(x | layer_norm("c"), x | rms_norm("d"), x | batch_norm("f"), x | dropout(0.5));
  if (c.step_count == 0) return;
  c.expect(x | conv1d_transpose<2, 4, stride<2>>("b"), x | group_norm<2>("e"));
  c.expect(max_pool<2>(x), avg_pool<3, stride<1>>(x), upsample<2, interpolate>(x));
  c.expect(batch_norm(x, c.normal_input<4>(), c.normal_input<4>()));
}

void sequences(Case& c) {
  const auto x = c.normal_input<batch, steps, 6>(c.batch_size, c.step_count);
  const auto lengths = minimum(c.repeated_input({5, 0, 2}), static_cast<int>(c.step_count));
  const auto hidden = x | lstm<4>("a");
  c.expect(hidden, x | gru<4, backwards>("b"));
  if (c.step_count > 0) c.expect(hidden | last_step(), last_step(x, maximum(lengths, 1)));
  const auto [outputs, state] =
      x | lstm<2, bidirectional, with_state>("c", c.normal_input<batch, 8>(c.batch_size), lengths);
  const auto [gru_outputs, gru_state] = x | gru<3, with_state>("d", c.normal_input<batch, 3>(c.batch_size));
  c.expect(outputs, state, gru_outputs, gru_state);

  const auto keys = c.normal_input<batch, 7, 6>(c.batch_size);
  const auto heads = c.normal_input<batch, 2, steps, 4>(c.batch_size, c.step_count);
  const auto seen = sum<2>(x) > 0 && expand_dims<1>(lengths) > 0;
  c.expect(x | self_attention<2>("e"), x | self_attention<3, causal>("f", seen), attention<2>(x, keys, -keys));
  c.expect(attention<causal_lower_right>(x, keys, keys), attention<causal_upper_left>(x, keys, keys));
  c.expect(attention(x, keys, keys, matmul(x, transpose(keys)) > 1), attention<causal>(heads, heads, heads));
  c.expect(attention<2>(keys, x, x));
}

/// The values include both limits, and neighbours that a double cannot tell apart.
template <class T>
void add_integer_ops(Case& c) {
  constexpr T low = std::numeric_limits<T>::min();
  constexpr T high = std::numeric_limits<T>::max();
  const auto x = c.given(Array<T, 2, 4>{{low, high - 1, high, 0}, {3, high / 2 + 2, high / 2, 1}});
  const auto y = c.given(Array<T, 2, 4>{{1, high, high - 2, 7}, {high / 3, 2, high / 2 + 1, 5}});
  const auto indices = c.given(Array<int, 2>{1, 1});
  const auto floats = c.given(Array<float, 8>{not_a_number, infinity, -infinity, 1e19, -3e9, 300.7, -1.5, 0x1p31});
  c.expect(x + y, x - y, x * y, x / y, -x, abs(x), sign(x), square(x), x < y, x == y, is_finite(x));
  c.expect(maximum(x, y), minimum(x, y), clip(x, 2, 9), clip(x, y / y, y), where(x < y, x, y), pad<1, 1, 1>(x, 3));
  c.expect(sum<1>(x), sum(x), max<1>(x), min<0>(x), argmax<1>(x), argmin<1>(x), scatter_add(x, indices, y));
  // They differ only in the low 32 bits, where a vectorized 64-bit comparison can go wrong.
  const auto wide = cast<T>(c.given(Array<std::int64_t, 8>{1, 1LL << 31, 5, 3LL << 30, -(1LL << 31) - 9, -4, 0, 2}));
  const auto threes = ones_like(wide) * 3;
  c.expect(maximum(wide, threes), minimum(wide, threes), clip(wide, 2, 9), sign(wide), max(wide), min(wide),
           argmax(wide));
  c.expect(cast<T>(floats), cast<float>(x), cast<std::int8_t>(x));
}

void add_double_ops(Case& c) {
  const auto x = cast<double>(c.normal_input<batch, 4, 4>(c.batch_size));
  c.expect(tan(x), softplus(x * 50), silu(x), elu(x, 0.7), leaky_relu(x, 0.2), log1p(abs(x)), expm1(x), round(x));
  c.expect(relu(matmul(x, transpose(x)) * 2), softmax(x), logsumexp<1>(x), max_pool<2>(x), attention<2>(x, x, x));
  const auto gamma = cast<double>(c.normal_input<4>());
  c.expect(layer_norm(x, gamma, gamma), rms_norm(x, gamma),
           relu(dense(sum<1>(x), stack<0>(gamma, gamma, gamma, -gamma), gamma)));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: onnx_cases OUTPUT_DIRECTORY");
  const auto run = [&](const std::string& name, void (*build)(Case&), Index batch_size = 3, Index step_count = 5) {
    Case c(argv[1], detail::join({name, "_batch", batch_size, "_steps", step_count}), batch_size, step_count);
    build(c);
    c.write();
  };
  const auto static_windows = [](Case& c) { windows_over(c, c.normal_input<batch, 7, 10, 4>(c.batch_size)); };
  const auto dynamic_windows = [](Case& c) {
    windows_over(c, c.normal_input<batch, height, width, 4>(c.batch_size, c.step_count, c.step_count + 3));
  };
  for (const Index batch_size : {3, 0}) {
    run("elementwise", elementwise, batch_size);
    run("reductions", reductions, batch_size);
    run("shapes", shapes, batch_size);
    run("static_windows", static_windows, batch_size);
    run("double", add_double_ops, batch_size);
    // Every remainder of every stride.
    for (const Index step_count : {5, 6, 7, 8, 9}) {
      run("dynamic_windows", dynamic_windows, batch_size, step_count);
      run("signals", signals, batch_size, step_count);
    }
    run("signals", signals, batch_size, 0);
    for (const Index step_count : {5, 0}) run("sequences", sequences, batch_size, step_count);
  }
  run("int8", add_integer_ops<std::int8_t>);
  run("uint8", add_integer_ops<std::uint8_t>);
  run("int16", add_integer_ops<std::int16_t>);
  run("uint16", add_integer_ops<std::uint16_t>);
  run("int32", add_integer_ops<std::int32_t>);
  run("uint32", add_integer_ops<std::uint32_t>);
  run("int64", add_integer_ops<std::int64_t>);
  run("uint64", add_integer_ops<std::uint64_t>);
} catch (const std::exception& error) {
  std::fprintf(stderr, "onnx_cases: %s\n", error.what());
  return 1;
}
