// What needs no ONNX Runtime. The `python` suite checks the numbers.
#include <protozero/pbf_reader.hpp>

#include "io/files.hpp"

using namespace tenon;
using namespace support;

namespace {

/// Every string at the end of this path of field numbers, each followed by a space.
std::string strings_at(protozero::data_view message, std::span<const unsigned> path) {
  if (path.empty()) return message.to_string() + " ";
  std::string found;
  for (protozero::pbf_reader reader(message); reader.next(path.front());)
    found += strings_at(reader.get_view(), path.subspan(1));
  return found;
}

std::string strings_at(const std::filesystem::path& file, std::vector<unsigned> path) {
  const auto bytes = bytes_of(file);
  return strings_at({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, std::span<const unsigned>(path));
}

const std::vector<unsigned> op_types{7, 1, 4};
const std::vector<unsigned> attribute_names{7, 1, 5, 1};
const std::vector<unsigned> input_names{7, 11, 1};
const std::vector<unsigned> output_names{7, 12, 1};
const std::vector<unsigned> output_dim_names{7, 12, 2, 1, 2, 1, 2};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(onnx_export, Scratch)

BOOST_AUTO_TEST_CASE(a_run_of_image_layers_is_transposed_once_and_training_ops_are_gone) {
  const auto image = input<float, batch, dim<"height">, 8, 3>("image");
  const Tensor y = image | conv2d<4, 3>("a") | batch_norm("bn") | relu() | dropout(0.5) | max_pool<2>();
  export_onnx(file, inputs(image), outputs(y));
  BOOST_TEST(strings_at(file, op_types) == "Transpose Conv BatchNormalization Relu MaxPool Transpose Identity ");
  BOOST_TEST(strings_at(file, input_names) == "image ");
  BOOST_TEST(strings_at(file, output_dim_names) == "batch height/2 ");
}

BOOST_AUTO_TEST_CASE(inputs_and_outputs_have_given_or_numbered_names) {
  const auto x = placeholder<float, 2>();
  const auto y = add_op(relu(x), "rectified");
  export_onnx(file, inputs(x), outputs(-x, y, y));
  BOOST_TEST(strings_at(file, input_names) == "input ");
  BOOST_TEST(strings_at(file, output_names) == "output rectified output_2 ");
  export_onnx(file, inputs(x), outputs(y), {.input_names = {"a"}, .output_names = {"b"}});
  BOOST_TEST(strings_at(file, input_names) + strings_at(file, output_names) == "a b ");
  BOOST_TEST(
      throws([&] { export_onnx(file, inputs(x), outputs(y), {.output_names = {"a", "b"}}); }, {"2 output_names"}));
  BOOST_TEST(throws([&] { export_onnx(file, inputs(x), outputs(y), {.output_names = {"input"}}); }, {"given twice"}));
}

BOOST_AUTO_TEST_CASE(what_cannot_be_exported_is_named_and_no_file_appears) {
  const auto x = input<float, 1, 4, 2>("x");
  const auto other = input<float, 1, 4, 2>("other");
  const Tensor slope = gradient(sum(tanh(x)), x);
  BOOST_TEST(throws([&] { export_onnx(file, inputs(x), outputs(slope)); }, {"tanh_gradient", "no ONNX form"}));
  const Tensor streamed = x | gru<3, stateful>("rnn");
  BOOST_TEST(throws([&] { export_onnx(file, inputs(x), outputs(streamed)); }, {"state", "rnn", "no ONNX form"}));
  BOOST_TEST(throws([&] { export_onnx(file, inputs(x), outputs(x + other)); }, {"needs placeholder other"}));
  BOOST_TEST(throws([&] { export_onnx(file, inputs(x, x), outputs(x)); }, {"listed twice"}));
  BOOST_TEST(std::filesystem::is_empty(folder));
}

BOOST_AUTO_TEST_CASE(a_name_that_is_not_utf8_is_refused) {
  const auto x = placeholder<float, 2>();
  const auto y = relu(x);
  for (const OnnxOptions& options : {OnnxOptions{.input_names = {"caf\xE9"}}, OnnxOptions{.output_names = {"caf\xE9"}}})
    BOOST_TEST(throws([&] { export_onnx(file, inputs(x), outputs(y), options); }, {"caf\\xe9", "UTF-8"}));
  BOOST_TEST(std::filesystem::is_empty(folder));
  export_onnx(file, inputs(x), outputs(y), {.input_names = {"café"}});
  BOOST_TEST(strings_at(file, input_names) == "café ");
}

BOOST_AUTO_TEST_CASE(an_op_that_onnx_runtime_lacks_for_double_is_refused) {
  const auto x = placeholder<double, 2>();
  BOOST_TEST(throws([&] { export_onnx(file, inputs(x), outputs(gelu(x))); }, {"gelu", "Erf", "double"}));
}

BOOST_AUTO_TEST_CASE(same_padding_over_a_dynamic_length_is_an_explicit_pad) {
  const auto x = input<float, 1, dim<"length">, 1>("x");
  export_onnx(file, inputs(x), outputs(max_pool<1, stride<2>, same>(x)));
  BOOST_TEST(strings_at(file, op_types).contains("Pad"));
  BOOST_TEST(!strings_at(file, attribute_names).contains("auto_pad"));
}

BOOST_AUTO_TEST_SUITE_END()
