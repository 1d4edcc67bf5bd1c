#include "io/files.hpp"

namespace flatten_order_test {

using namespace tenon;
using namespace support;

using Image = Tensor<float, batch, 2, 3, 2>;
using Features = Tensor<float, batch, 12>;
using Output = Tensor<float, batch, 2>;

/// The reference model transposes to PyTorch's axis order, so its variables need no permutation.
Features flatten_image(const Image& image, bool is_reference) {
  return is_reference ? flatten(transpose<0, 3, 1, 2>(image)) : flatten(image);
}

struct FlattenFixture : Scratch {
  /// Checks that the model loads the reference's state dict, computes its output and saves the same bytes.
  void check_against_reference(Output (*build_model)(const Image&, bool is_reference)) const {
    const auto data = random_array<float, batch, 2, 3, 2>(1, 3);
    Array<float, batch, 2> expected;
    std::vector<unsigned char> expected_bytes;
    for (const bool is_reference : {true, false}) {
      Graph model;
      const auto guard = model.as_default_graph();
      const auto image = input<float, batch, 2, 3, 2>("image");
      const Output output = build_model(image | conv2d<2, 1>("conv"), is_reference);
      const Update update = minimize(mean(square(output)), Adam{});  // its backward pass must not be analyzed
      if (is_reference) {
        randomize_variables();
        save_pytorch(file, {.reorder_flattened = false});
        expected = eval(output, feed(image, data));
        expected_bytes = bytes_of(file);
      } else {
        load_pytorch(file);
        BOOST_TEST(close(eval(output, feed(image, data)), expected));
        save_pytorch(file);
        BOOST_TEST(bytes_of(file) == expected_bytes);
      }
    }
  }

  /// Positive, so that variances are valid.
  static void randomize_variables() {
    Random random(1);
    for (const AnyVariable& variable : get_collection<AnyVariable>(collection::model_variables)) {
      const detail::Buffer values = variable.node()->storage->read();
      for (float& value : std::span(values.as<float>(), values.shape.size()))
        value = static_cast<float>(random.bits() % 100 + 1) / 200;
    }
  }

  void check_refusal(void (*build_model)(const Image&), std::string_view cause) const {
    Graph model;
    const auto guard = model.as_default_graph();
    build_model(input<float, batch, 2, 3, 2>("image") | conv2d<2, 1>("conv"));
    save_pytorch(file, {.reorder_flattened = false});
    BOOST_TEST(throws([&] { load_pytorch(file); }, {"layer \"out\"", cause}));
    BOOST_TEST(throws([&] { save_pytorch(file); }, {"layer \"out\"", cause}));
    BOOST_CHECK_NO_THROW(load_pytorch(file, {.reorder_flattened = false}));
  }
};

BOOST_FIXTURE_TEST_SUITE(flatten_order, FlattenFixture)

BOOST_AUTO_TEST_CASE(layers_combined_with_flattened_features_are_permuted) {
  check_against_reference([](const Image& image, bool is_reference) -> Output {
    const Features features = flatten_image(image, is_reference);
    const Features residual = features | dense<2>("down") | dense<12>("up") | batch_norm("bn") | dropout(0.5);
    const Features gate = features | dense<12>("gate") | softmax();
    return ((features + residual) * gate) | layer_norm("norm") | dense<2>("out");
  });
}

BOOST_AUTO_TEST_CASE(variables_outside_layers_are_permuted) {
  check_against_reference([](const Image& image, bool is_reference) -> Output {
    const Features scaled = flatten_image(image, is_reference) * variable<float, 12>("scale");
    return matmul(scaled, transpose(variable<float, 2, 12>("projection")));
  });
}

BOOST_AUTO_TEST_CASE(a_concat_follows_an_order_that_a_later_op_determines) {
  check_against_reference([](const Image& image, bool is_reference) -> Output {
    const Features early = global_avg_pool(image) | dense<12>("early");
    const auto joined = concat<1>(early, early | dense<2>("down"));
    return (joined | dense<2>("a")) + ((early + flatten_image(image, is_reference)) | dense<2>("b"));
  });
}

BOOST_AUTO_TEST_CASE(a_reduced_image_is_still_channels_first) {
  check_against_reference([](const Image& image, bool is_reference) -> Output {
    const auto columns = mean<1>(image);
    return (is_reference ? flatten(transpose(columns)) : flatten(columns)) | dense<2>("out");
  });
}

BOOST_AUTO_TEST_CASE(a_sequence_of_flattened_images_is_followed) {
  check_against_reference([](const Image& image, bool is_reference) -> Output {
    const auto frames = stack<1>(flatten_image(image, is_reference), flatten_image(image * image, is_reference));
    return (frames | gru<2>("rnn") | last_step()) + (frames | flatten() | dense<2>("out"));
  });
}

BOOST_AUTO_TEST_CASE(a_scope_gets_the_order_of_the_whole_graph_but_not_its_conflicts) {
  const Features features = flatten(input<float, batch, 2, 3, 2>("image"));
  const Features projected = features | dense<12>("fc");
  projected | dense<2, no_bias>("head/out");
  (projected + features) | dense<2>("a");
  slice<1, 0, 2>(features) | dense<2>("b");
  write_safetensors(file, {{"out.weight", counting<2, 12>()}});
  load_pytorch(file, {.scope = "head"});
  BOOST_TEST(get_value(get_variable<float, 12, 2>("head/out/W"))(1, 0) == 6);  // channel 1 of position 0
}

BOOST_AUTO_TEST_CASE(an_order_that_no_permutation_reproduces_is_refused) {
  check_refusal([](const Image& image) { slice<1, 0, 2>(flatten(image)) | dense<2>("out"); }, "depends on the order");
  check_refusal([](const Image& image) { (flatten(image) + input<float, batch, 12>("extra")) | dense<2>("out"); },
                "extra/X [batch, 12] is combined");
  check_refusal([](const Image& image) { (flatten(image) + flatten(transpose<0, 3, 1, 2>(image))) | dense<2>("out"); },
                "another order");
}

BOOST_AUTO_TEST_CASE(an_ambiguous_order_is_refused) {
  check_refusal([](const Image& image) { transpose<0, 2, 1, 3>(image) | flatten() | dense<2>("out"); }, "unknown");
  check_refusal([](const Image& image) { (image + (image | dense<2>("mix"))) | flatten() | dense<2>("out"); },
                "unknown");
  check_refusal(
      [](const Image& image) { flatten(image) | dense<12>("fc") | reshape<batch, 2, 3, 2>() | conv2d<2, 1>("out"); },
      "view(-1, C, H, W)");
}

BOOST_AUTO_TEST_CASE(an_unflatten_that_reverts_a_flatten_is_accepted) {
  check_against_reference([](const Image& image, bool is_reference) -> Output {
    const Features features = flatten_image(image, is_reference);
    const Features total = features + (features | dense<12>("fc"));
    const Image restored =
        is_reference ? transpose<0, 2, 3, 1>(reshape<batch, 2, 2, 3>(total)) : reshape<batch, 2, 3, 2>(total);
    return flatten_image(restored | conv2d<2, 1>("second"), is_reference) | dense<2>("out");
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace flatten_order_test
