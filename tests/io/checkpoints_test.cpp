#include "io/files.hpp"

using namespace tenon;
using namespace support;

namespace {

using Texts = std::vector<std::string>;

auto trainer() {
  const auto x = input<float, batch, 3>("x");
  const Tensor<float> loss = mean(square(x | dense<2>("fc")));
  return compile(inputs(x), outputs(loss), minimize(loss, Adam{.learning_rate = 0.1}));
}

std::int64_t get_counter(const std::string& name) {
  return get_value(get_variable<std::int64_t>(name)).item();
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(checkpoints, Scratch)

BOOST_AUTO_TEST_CASE(training_resumes_with_the_same_bits) {
  const auto data = random_array<float, batch, 3>(1, 5);
  auto step = trainer();
  for (int i = 0; i < 3; ++i) step(data);
  save(file, {.metadata = {{"epoch", "3"}}});
  step(data);

  Graph resumed;
  const auto in_resumed = resumed.as_default_graph();
  auto resumed_step = trainer();
  const LoadReport report = load(file);
  BOOST_TEST(report.unused.empty());
  BOOST_TEST(report.metadata.at("epoch") == "3");
  BOOST_TEST(report.metadata.at("format_version") == "1");
  resumed_step(data);
  BOOST_TEST(resumed_step(data).item() == step(data).item());
}

BOOST_AUTO_TEST_CASE(a_file_saved_in_version_1_opens_whole) {
  auto step = trainer();
  const LoadReport report = load(fixtures / "checkpoints/version_1.safetensors");
  BOOST_TEST((report.unused.empty() && report.loaded.size() == get_all_variables().size()));
  BOOST_TEST(get_counter("fc/W/Adam/step") > 0);
  BOOST_TEST(get_counter("fc/b/Adam/count") == get_counter("fc/W/Adam/step"));
  const Array<float, 2, 3> data{{1, 2, 3}, {-2, 0, 1}};
  step(data);
  BOOST_TEST(close(step(data), {std::stod(report.metadata.at("loss_in_two_steps"))}));
}

BOOST_AUTO_TEST_CASE(a_compiled_inference_function_takes_a_training_checkpoint) {
  const auto data = random_array<float, batch, 3>(1, 5);
  trainer()(data);
  save(file);
  const auto expected =
      dense(data, get_value(get_variable<float, 3, 2>("fc/W")), get_value(get_variable<float, 2>("fc/b")));

  Graph other;
  const auto in_other = other.as_default_graph();
  const auto x = input<float, batch, 3>("x");
  auto predict = compile(inputs(x), outputs(x | dense<2>("fc")));
  predict(data);
  const LoadReport report = load(file);
  BOOST_TEST(report.loaded == (Texts{"fc/W", "fc/b"}));
  BOOST_TEST(report.unused.size() == get_all_variables(graph).size() - 2);
  BOOST_TEST(close(predict(data), expected));
}

BOOST_AUTO_TEST_CASE(a_failed_load_lists_every_problem_and_changes_nothing) {
  write_safetensors(file, {{"fine", full<2>(9.0f)},
                           {"layer/wieght", counting<4>()},
                           {"turned", counting<3, 2>()},
                           {"steps", counting<2>()}});
  const auto fine = variable("fine", counting<2>());
  variable<float, 4>("layer/weight");
  variable<float, 2, 3>("turned");
  variable<int, 2>("steps");
  BOOST_TEST(throws([&] { load(file); },
                    {file.string(), "missing: layer/weight [4]; the nearest name is layer/wieght [4]",
                     "shapes differ: turned [2, 3] is [3, 2] in the file", "steps [2] needs int32 but is F32"}));
  BOOST_TEST(close(fine, {0, 1}, 0));
}

BOOST_AUTO_TEST_CASE(a_value_out_of_range_in_the_last_tensor_changes_nothing) {
  write_safetensors(file, {{"a", full<2>(9.0f)}, {"z", Array<std::int64_t>(std::int64_t{1} << 40)}});
  const auto held = variable("a", counting<2>());
  const auto lazy = variable<int>("z", {.initializer = constant(5)});
  BOOST_TEST(throws([&] { load(file); }, {"tensor z", "does not fit int32"}));
  BOOST_TEST(close(held, {0, 1}, 0));
  BOOST_TEST(get_value(lazy).item() == 5);
}

BOOST_AUTO_TEST_CASE(a_variable_that_is_not_restored_is_saved_but_left_alone) {
  const auto head = variable("head", counting<2>(), {.restore = false});
  save(file);
  BOOST_TEST(read_safetensors(file).contains("head"));
  set_value(head, full<2>(7.0f));
  BOOST_TEST(load(file).skipped == Texts{"head"});
  BOOST_TEST(close(head, {7, 7}, 0));
}

BOOST_AUTO_TEST_CASE(without_validate_shape_another_shape_is_reported_and_the_value_kept) {
  write_safetensors(file, {{"head", counting<3>()}});
  const auto head = variable("head", full<2>(7.0f), {.validate_shape = false});
  BOOST_TEST(load(file).mismatched == Texts{"head"});
  BOOST_TEST(close(head, {7, 7}, 0));
}

BOOST_AUTO_TEST_CASE(optimizer_state_is_restored_only_with_its_variable) {
  trainer()(random_array<float, batch, 3>(1, 5));
  save(file);
  for (const Options& options : {Options{.restore = false}, Options{.validate_shape = false}}) {
    Graph other;
    const auto in_other = other.as_default_graph();
    const Tensor<float> loss = mean(input<float, batch, 3>("x") | dense<5>("fc", options));
    const Update update = minimize(loss, Adam{});
    load(file);
    BOOST_TEST(get_counter("fc/W/Adam/step") == 1);
    BOOST_TEST(get_counter("fc/W/Adam/count") == 0);
    BOOST_TEST(get_counter("fc/b/Adam/count") == 0);
  }
}

BOOST_AUTO_TEST_CASE(saving_or_loading_a_variable_that_is_being_written_is_refused) {
  const auto w = variable<float>("w", {.initializer = ones()});
  save(file);
  set_value(w, 2);
  {
    detail::Storage* const storages[]{w.node()->storage.get()};
    const detail::ScopedWrites training_step(storages);
    BOOST_TEST(throws([&] { save(file); }, {"another thread writes"}));
    BOOST_TEST(throws([&] { load(file); }, {"another thread writes"}));
  }
  BOOST_TEST(get_value(w).item() == 2);
  load(file);
  BOOST_TEST(get_value(w).item() == 1);
}

BOOST_AUTO_TEST_CASE(a_count_is_loaded_only_with_its_variable_and_slots) {
  auto step = trainer();
  const auto data = random_array<float, batch, 3>(1, 5);
  step(data);
  save(file);
  for (const std::string skipped : {"fc/b", "fc/b/Adam/m"}) {
    step(data);
    const std::int64_t expected = get_counter("fc/b/Adam/count");
    load(file,
         {.rename = [&](const std::string& name) { return name == skipped ? std::nullopt : std::optional(name); }});
    BOOST_TEST(get_counter("fc/W/Adam/count") == 1);
    BOOST_TEST(get_counter("fc/b/Adam/count") == expected);
  }
}

BOOST_AUTO_TEST_CASE(a_missing_count_takes_the_step_of_its_own_optimizer) {
  NamedArrays tensors;
  for (const auto& [name, step] : {std::pair<std::string, std::int64_t>{"a", 3}, {"b", 7}}) {
    const Update update = minimize(mean(square(variable<float, 2>(name))), Adam{});
    for (const char* suffix : {"", "/Adam/m", "/Adam/v"}) tensors.emplace(name + suffix, counting<2>());
    tensors.emplace(name + "/Adam/step", Array<std::int64_t>(step));
  }
  write_safetensors(file, tensors);
  load(file);
  BOOST_TEST(get_counter("a/Adam/count") == 3);
  BOOST_TEST(get_counter("b/Adam/count") == 7);
}

BOOST_AUTO_TEST_CASE(a_tensor_without_a_variable_is_refused_unless_exempt_or_ignored) {
  const auto ones = full<2>(1.0f);
  write_safetensors(file, {{"W", ones},
                           {"W/RMSprop_2/square", ones},
                           {".fit/best/W", ones},
                           {"head", ones},
                           {"frozen", ones},
                           {"deeper/W", ones},
                           {"deeper/Adam_block/W", ones}});
  const auto weights = variable("W", counting<2>());
  variable<float, 2>("head", {.restore = false});
  variable<float, 2>("frozen", {.trainable = false});
  BOOST_TEST(throws([&] { load(file); }, {"unexpected: deeper/W [2]", "unexpected: deeper/Adam_block/W", "`ignore`"}));
  BOOST_TEST(throws([&] { load(file, {.ignore = {"deeper/W"}}); }, {"unexpected: deeper/Adam_block/W"}));
  BOOST_TEST(close(weights, {0, 1}, 0));
  BOOST_TEST(load(file, {.trainable_only = true, .ignore = {"deeper/*"}}).unused.size() == 6U);
  BOOST_TEST(close(weights, ones, 0));
}

BOOST_AUTO_TEST_CASE(the_error_for_a_wrong_prefix_has_a_few_names_and_a_count) {
  NamedArrays tensors;
  for (int i = 0; i < 300; ++i) {
    variable<float, 2>("W" + std::to_string(i));
    tensors.emplace("module/W" + std::to_string(i), counting<2>());
  }
  write_safetensors(file, tensors);
  BOOST_CHECK_EXCEPTION(load(file), Error, [](const Error& error) {
    const std::string_view message = error.what();
    return message.size() < 1000 && message.contains("missing: W0 [2]; the nearest name is module/W0 [2]") &&
           message.contains("missing: 295 more, 300 in total") && message.contains("unexpected: 295 more");
  });
}

BOOST_AUTO_TEST_CASE(a_sharded_model_loads_all_or_nothing) {
  const auto first = variable("first", counting<2>());
  const auto second = variable("second", counting<2>());
  const auto write_index = [&](const std::string& second_shard) {
    return write_file(folder / "model.safetensors.index.json",
                      R"({"metadata": {"total_size": 16}, "weight_map": {"first": "1.safetensors", "second": ")" +
                          second_shard + "\"}}");
  };
  write_safetensors(folder / "1.safetensors", {{"first", full<2>(7.0f)}});
  BOOST_TEST(throws([&] { load(write_index("2.safetensors")); }, {"2.safetensors: cannot open"}));
  BOOST_TEST(throws([&] { load(write_index("1.safetensors")); }, {"second to 1.safetensors, which does not"}));
  BOOST_TEST(throws([&] { load(write_index("../2.safetensors")); }, {"inside the index's directory"}));
  const auto index = write_index("2.safetensors");
  BOOST_TEST(throws([&] { load(bytes_of(index)); }, {"as a path"}));
  write_safetensors(folder / "2.safetensors", {{"second", Array<double, 2>{0.0, 1e300}}});
  BOOST_TEST(throws([&] { load(index); }, {"2.safetensors: tensor second", "does not fit"}));
  BOOST_TEST(close(first, {0, 1}, 0));

  write_safetensors(folder / "2.safetensors", {{"second", full<2>(9.0f)}});
  load(index);
  BOOST_TEST((close(first, {7, 7}, 0) && close(second, {9, 9}, 0)));
  BOOST_TEST(read_safetensors(index).size() == 2U);
}

BOOST_AUTO_TEST_CASE(an_unscoped_file_loads_under_a_scope_once_the_prefix_is_stripped) {
  write_safetensors(file, {{"W", counting<2>()}});
  const auto inside = variable<float, 2>("scopeA/W");
  BOOST_TEST(throws([&] { load(file); }, {"missing: scopeA/W", "nearest name is W"}));
  load(file, {.rename = [](const std::string& name) { return name.substr(7); }});
  BOOST_TEST(close(inside, {0, 1}, 0));

  variable<float, 2>("scopeAB/W");
  const LoadReport report = load(file, {.scope = "scopeA"});
  BOOST_TEST(report.loaded == Texts{"scopeA/W"});
  BOOST_TEST(report.skipped == Texts{"scopeAB/W"});
  BOOST_TEST(throws([&] { load(file, {.scope = "scope"}); }, {"no variable in scope"}));
}

BOOST_AUTO_TEST_CASE(options_can_skip_variables) {
  write_safetensors(file, {{"W", counting<2>()}});
  variable<float, 2>("W");
  variable<float, 2>("frozen", {.trainable = false});
  BOOST_TEST(load(file, {.trainable_only = true}).skipped == Texts{"frozen"});
  const auto only_w = [](const std::string& name) { return name == "W" ? std::optional(name) : std::nullopt; };
  BOOST_TEST(load(file, {.rename = only_w}).skipped == Texts{"frozen"});
}

BOOST_AUTO_TEST_CASE(other_floats_convert_and_unsupported_ones_may_go_unused) {
  const auto half = variable<float, 11>("float16");
  const auto brain = variable<double, 11>("bfloat16");
  load(fixtures / "safetensors/floats.safetensors", {.ignore = {"*"}});
  BOOST_TEST(get_value(half)(5) == 65504.0f);
  BOOST_TEST(get_value(brain)(4) == 0.10009765625);

  Graph other;
  const auto in_other = other.as_default_graph();
  const auto w = variable<float, 2>("w");
  BOOST_TEST(load(fixtures / "safetensors/float8.safetensors", {.ignore = {"*"}}).unused.size() == 2U);
  write_safetensors(file, {{"w", Array<double, 2>{0.1, 2.0}}});
  load(file);
  BOOST_TEST(get_value(w)(0) == 0.1f);
}

BOOST_AUTO_TEST_CASE(large_weights_load_from_a_file_or_from_memory_at_any_address) {
  const auto values = random_array<float, 1201, 1003>(1);  // over two huge pages
  const auto first = variable("first", values);
  const auto second = variable("second", -values);
  save(file);
  std::vector<unsigned char> bytes = bytes_of(file);
  bytes.insert(bytes.begin(), 0);
  for (const FileOrMemory& from : {FileOrMemory(file), FileOrMemory(std::span(bytes).subspan(1))}) {
    set_value(first, zeros_like(values));
    set_value(second, zeros_like(values));
    load(from);
    BOOST_TEST(close(first, values, 0));
    BOOST_TEST(close(second, -values, 0));
  }
}

BOOST_AUTO_TEST_CASE(the_wrong_kind_of_file_or_graph_is_explained) {
  BOOST_TEST(throws([&] { save(file); }, {"no variables"}));
  input<float, batch, 4>("x") | dense<3>("0");
  BOOST_TEST(throws([&] { save(file, {.metadata = {{"format", "x"}}}); }, {"reserved"}));
  BOOST_TEST(throws([&] { load(fixtures / "safetensors/mlp.safetensors"); }, {"use load_pytorch"}));
  save(file);
  BOOST_TEST(throws([&] { load_pytorch(file); }, {"use load."}));
  write_safetensors(file, {}, {{"format", "tenon"}, {"format_version", "2"}});
  BOOST_TEST(throws([&] { load(file); }, {"format version is \"2\""}));
  for (const std::string& start : {std::string("PK\3\4\0\0\x08\x08", 8), std::string("\x80\x02\x8a\x0al\xfc\x9c\x46")})
    BOOST_TEST(throws([&] { load_pytorch(as_bytes(start)); }, {"pickle", "save_file(", "weights_only=True"}));
}

BOOST_AUTO_TEST_SUITE_END()
