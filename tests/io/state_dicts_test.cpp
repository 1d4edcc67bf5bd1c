#include "io/files.hpp"

using namespace tenon;
using namespace support;

namespace {

/// Each tensor of the file as `name [shape]`.
std::string listing(const std::filesystem::path& path) {
  std::string text;
  for (const auto& [name, array] : read_safetensors(path)) text += detail::join({name, " ", array.extents(), "; "});
  return text;
}

/// A 1x2 image whose channels are [1, 2] and [3, 4], which PyTorch flattens to [1, 2, 3, 4].
const Array<float, 1, 1, 2, 2> two_pixels{{{{1, 3}, {2, 4}}}};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(state_dicts, Scratch)

BOOST_AUTO_TEST_CASE(a_sequential_model_gives_the_output_that_pytorch_gave) {
  const auto x = input<float, 2, 4>("x");
  const Tensor y = x | dense<3>("0") | relu() | dense<2>("2");
  BOOST_TEST(load_pytorch(fixtures / "safetensors/mlp.safetensors").unused.empty());
  BOOST_TEST(close(eval(y, feed(x, counting<2, 4>() / 4 - 1)), {0.4794247, -0.1188188, 0.4794247, -0.1188188}));
}

BOOST_AUTO_TEST_CASE(filters_are_outputs_then_inputs_then_taps) {
  input<float, batch, 9, 9, 19>("x") | conv2d<37, kernel<2, 3>, no_bias>("a/conv");
  const auto theirs = counting<37, 19, 2, 3>();
  write_safetensors(file, {{"a.conv.weight", theirs}});
  load_pytorch(file);
  BOOST_TEST(close(get_variable<float, 2, 3, 19, 37>("a/conv/W"), transpose<2, 3, 1, 0>(theirs), 0));
  save_pytorch(file);
  BOOST_TEST(close(read_safetensors(file).at("a.conv.weight").as<float, 37, 19, 2, 3>(), theirs, 0));
}

BOOST_AUTO_TEST_CASE(a_dense_layer_after_a_flatten_reads_the_features_that_it_read_in_pytorch) {
  const auto image = input<float, 1, 1, 2, 2>("image");
  const Tensor y = image | relu() | flatten() | dropout(0.5) | dense<1, no_bias>("fc", {.regularizer = "L2"});
  write_safetensors(file, {{"fc.weight", Array<float, 1, 4>{{0, 1, 0, 0}}}});
  load_pytorch(file);
  BOOST_TEST(eval(y, feed(image, two_pixels)).item() == 2);
  load_pytorch(file, {.reorder_flattened = false});
  BOOST_TEST(eval(y).item() == 3);
}

BOOST_AUTO_TEST_CASE(the_flatten_order_passes_through_a_concat_and_a_norm) {
  const auto image = input<float, 1, 1, 2, 2>("image");
  const Tensor features = concat<1>(Array<float, 1, 1>{{5}}, flatten(image));
  const Tensor y = features | batch_norm("bn", {.epsilon = 1.0}) | dense<1, no_bias>("fc");
  write_safetensors(file, {{"bn.weight", Array<float, 5>{1, 1, 10, 1, 1}},
                           {"bn.bias", Array<float, 5>{0, 0, 100, 0, 0}},
                           {"bn.running_mean", Array<float, 5>{0, 0, 1, 0, 0}},
                           {"bn.running_var", Array<float, 5>{0, 0, 3, 0, 0}},
                           {"bn.num_batches_tracked", Array<std::int64_t>(7)},
                           {"fc.weight", Array<float, 1, 5>{{0, 0, 1, 0, 0}}}});
  BOOST_TEST(load_pytorch(file).unused.empty());
  BOOST_TEST(close(eval(y, feed(image, two_pixels)), {(2 - 1) / 2.0 * 10 + 100}));
}

BOOST_AUTO_TEST_CASE(flattened_sequences_and_transposed_images_keep_their_order) {
  input<float, batch, 2, 2>("steps") | flatten() | dense<1, no_bias>("a");
  input<float, batch, 1, 2, 2>("image") | transpose<0, 3, 1, 2>() | flatten() | dense<1, no_bias>("b");
  write_safetensors(file, {{"a.weight", counting<1, 4>()}, {"b.weight", counting<1, 4>()}});
  load_pytorch(file);
  BOOST_TEST(close(get_variable<float, 4, 1>("a/W"), {0, 1, 2, 3}, 0));
  BOOST_TEST(close(get_variable<float, 4, 1>("b/W"), {0, 1, 2, 3}, 0));
}

BOOST_AUTO_TEST_CASE(each_kind_of_layer_has_its_pytorch_names_and_shapes) {
  input<int, batch, 5>("ids") | embedding<11, 3>("emb") | gru<2, bidirectional>("rnn") | self_attention<2>("attn") |
      conv1d_transpose<6, 3, no_bias>("up") | batch_norm("bn") | prelu("act");
  variable<float, 2, 3>("own/table");
  save_pytorch(file);
  BOOST_TEST(listing(file) ==
             "act.weight [6]; attn.in_proj_bias [12]; attn.in_proj_weight [12, 4]; attn.out_proj.bias [4]; "
             "attn.out_proj.weight [4, 4]; bn.bias [6]; bn.num_batches_tracked []; bn.running_mean [6]; "
             "bn.running_var [6]; bn.weight [6]; emb.weight [11, 3]; own.table [2, 3]; rnn.bias_hh_l0 [6]; "
             "rnn.bias_hh_l0_reverse [6]; rnn.bias_ih_l0 [6]; rnn.bias_ih_l0_reverse [6]; rnn.weight_hh_l0 [6, 2]; "
             "rnn.weight_hh_l0_reverse [6, 2]; rnn.weight_ih_l0 [6, 3]; rnn.weight_ih_l0_reverse [6, 3]; "
             "up.weight [4, 6, 3]; ");
}

BOOST_AUTO_TEST_CASE(a_scope_and_a_hook_rename_both_ways_and_optimizer_state_stays_out) {
  const Tensor<float> loss = mean(input<float, batch, 3>("x") | dense<2>("body/fc") | dense<1>("head"));
  const Update update = minimize(loss, Adam{});
  const PytorchOptions options{.scope = "body", .rename = [](const std::string& name) { return "module." + name; }};
  save_pytorch(file, options);
  BOOST_TEST(listing(file) == "module.fc.bias [2]; module.fc.weight [2, 3]; ");
  BOOST_TEST(load_pytorch(file, options).loaded.size() == 2U);
  BOOST_TEST(throws([&] { load_pytorch(file, {.scope = "body"}); },
                    {"missing: fc.weight [2, 3] (for body/fc/W); the nearest name is module.fc.weight [2, 3]"}));
  BOOST_TEST(throws([&] { save_pytorch(file, {.rename = [](auto&) { return "same"; }}); }, {"same is taken"}));
}

BOOST_AUTO_TEST_CASE(a_bias_that_the_model_lacks_is_refused_unless_ignored) {
  input<float, batch, 4>("x") | dense<1, no_bias>("fc");
  write_safetensors(file, {{"fc.weight", counting<1, 4>()}, {"fc.bias", counting<1>()}});
  BOOST_TEST(throws([&] { load_pytorch(file); }, {"unexpected: fc.bias [1]"}));
  BOOST_TEST(load_pytorch(file, {.ignore = {"*.bias"}}).unused == std::vector<std::string>{"fc.bias"});
}

BOOST_AUTO_TEST_CASE(an_rms_norm_needs_a_stated_epsilon) {
  const auto x = input<float, 2, 4>("x");
  x | rms_norm("unstated/norm");
  const Tensor y = x | rms_norm("stated/norm", {.epsilon = 0x1p-23});
  write_safetensors(file, {{"norm.weight", full<4>(1.0f)}});
  BOOST_TEST(throws([&] { load_pytorch(file, {.scope = "unstated"}); }, {"unstated/norm", "1e-05", "1.1920929e-07"}));
  load_pytorch(file, {.scope = "stated"});
  BOOST_TEST(close(eval(y, feed(x, full<2, 4>(0.005f))), full<2, 4>(0.9976243f)));  // torch.nn.RMSNorm(4)
}

BOOST_AUTO_TEST_CASE(a_tied_weight_loads_under_any_of_its_names) {
  input<int, batch, 5>("ids") | embedding<11, 3>("tokens");
  write_safetensors(file, {{"head.weight", counting<11, 3>()}}, {{"tokens.weight", "head.weight"}});
  BOOST_TEST(load_pytorch(file).unused.empty());
  BOOST_TEST(close(get_variable<float, 11, 3>("tokens/W"), counting<11, 3>(), 0));
}

BOOST_AUTO_TEST_CASE(weight_norm_is_folded_into_the_weight) {
  input<float, batch, 2>("x") | dense<2, no_bias>("fc");
  const auto weights = get_variable<float, 2, 2>("fc/W");
  const Array<float, 2, 2> direction{{3, 4}, {0, 12}};
  for (const auto& [g, v] : {std::pair{"fc.weight_g", "fc.weight_v"},
                             {"fc.parametrizations.weight.original0", "fc.parametrizations.weight.original1"}}) {
    const auto load_with_magnitude = [&](const AnyArray& magnitude) {
      write_safetensors(file, {{g, magnitude}, {v, direction}});
      return load_pytorch(file).unused.empty();
    };
    BOOST_TEST(load_with_magnitude(Array<float, 2, 1>{{10}, {-1}}));  // dim=0
    BOOST_TEST(close(weights, {6, 0, 8, -1}));
    BOOST_TEST(load_with_magnitude(Array<float, 1, 2>{{6, std::sqrt(160.0f)}}));  // dim=1
    BOOST_TEST(close(weights, {6, 0, 4, 12}));
    BOOST_TEST(load_with_magnitude(Array<float>(26)));  // dim=None
    BOOST_TEST(close(weights, {6, 0, 8, 24}));
    BOOST_TEST(throws([&] { load_with_magnitude(direction); }, {"weight_norm magnitude", g}));
  }
}

BOOST_AUTO_TEST_CASE(a_matrix_of_several_bands_is_saved_transposed) {
  input<float, batch, 4099>("x") | dense<70, no_bias>("fc");
  save_pytorch(file);
  const auto saved = read_safetensors(file).at("fc.weight").as<float, 70, 4099>();
  BOOST_TEST(close(get_variable<float, 4099, 70>("fc/W"), transpose(saved), 0));
}

BOOST_AUTO_TEST_SUITE_END()
