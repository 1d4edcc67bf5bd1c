#include <tenon/inspect.hpp>

#include "io/files.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto open_size = dim<"any">;
constexpr AnySignature any_strings = AnySignature::unknown_rank(dtype<std::string>);

constexpr bool fit_both_ways(const AnySignature& a, const AnySignature& b) {
  return a.is_compatible_with(b) && b.is_compatible_with(a);
}

constexpr bool fit_neither_way(const AnySignature& a, const AnySignature& b) {
  return !a.is_compatible_with(b) && !b.is_compatible_with(a);
}

template <class Expected, class Actual>
constexpr bool is(const Actual&) {
  return std::same_as<Expected, Actual>;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(signatures, FreshGraph)

BOOST_AUTO_TEST_CASE(a_signature_holds_dtype_shape_and_sparsity) {
  const TensorSignature dense(placeholder<int, batch, 100>());
  static_assert(dense.dtype() == dtype<int> && dense.shape() == Dims{batch, 100} && !dense.is_sparse());
  const TensorSignature listed(sparse_placeholder<float>());
  static_assert(listed.dtype() == dtype<float> && !listed.shape() && listed.is_sparse());
  BOOST_TEST(is<SparseSignature<float>>(listed));
  BOOST_TEST((is<TensorSignature<std::string, 2>>(TensorSignature(StringArray<2>{"a", "b"}))));
  BOOST_TEST(AnySignature(dense).text() == "int32 [batch, 100]");
  BOOST_TEST(AnySignature(AnyTensor(placeholder<double, 2>())).text() == "double [2]");
  BOOST_TEST(any_strings.text() == "string of unknown rank");
}

BOOST_AUTO_TEST_CASE(dtypes_must_be_equal) {
  BOOST_TEST(fit_neither_way(TensorSignature<int, 3>{}, TensorSignature<std::int64_t, 3>{}));
  BOOST_TEST(fit_neither_way(TensorSignature<float, 3>{}, TensorSignature<double, 3>{}));
}

BOOST_AUTO_TEST_CASE(between_sparse_signatures_the_dtype_alone_decides) {
  BOOST_TEST(SparseSignature<int>{}.is_compatible_with(SparseArray<int>{{1, 2, 3}}));
  BOOST_TEST(fit_both_ways(SparseSignature<int>{}, AnySignature::sparse(dtype<int>)));
  BOOST_TEST(fit_neither_way(SparseSignature<int>{}, SparseSignature<float>{}));
}

BOOST_AUTO_TEST_CASE(sparse_never_fits_dense) {
  BOOST_TEST(fit_neither_way(SparseSignature<int>{}, TensorSignature<int, batch, open_size>{}));
  BOOST_TEST(fit_neither_way(SparseSignature<std::string>{}, any_strings));
}

BOOST_AUTO_TEST_CASE(dense_shapes_agree_after_dimension_0) {
  static_assert(fit_both_ways(TensorSignature<int, 2, open_size, 5>{}, TensorSignature<int, 7, 3, 5>{}));
  static_assert(fit_neither_way(TensorSignature<int, batch, 4>{}, TensorSignature<int, batch, 5>{}));
  static_assert(fit_neither_way(TensorSignature<int, batch>{}, TensorSignature<int, batch, 1>{}));
  static_assert(fit_neither_way(TensorSignature<int>{}, TensorSignature<int, batch>{}));
  constexpr TensorSignature<int, batch, 100> wide;
  BOOST_TEST(wide.is_compatible_with(Array<int, 256, 100>{}));
  BOOST_TEST(wide.is_compatible_with(Array<int, 128, 100>{}));
  BOOST_TEST(!wide.is_compatible_with(Array<float, 256, 100>{}));
  BOOST_TEST(!wide.is_compatible_with(Array<int, batch, open_size>(2, 99)));
}

BOOST_AUTO_TEST_CASE(an_unknown_rank_fits_any_shape_of_its_dtype) {
  BOOST_TEST(fit_both_ways(any_strings, TensorSignature<std::string, batch>{}));
  BOOST_TEST(any_strings.is_compatible_with(StringArray<128, 2>{}));
  BOOST_TEST(any_strings.is_compatible_with(any_strings));
  BOOST_TEST(!any_strings.is_compatible_with(Array<int, 128, 2>{}));
  const AnyPlaceholder text = any_strings.get_placeholder();
  BOOST_TEST(tensors_compatible(text, TensorSignature<std::string, batch>{}));
  BOOST_TEST(!tensors_compatible(text, TensorSignature<int, 128, 2>{}));
}

BOOST_AUTO_TEST_CASE(a_placeholder_has_batch_for_dimension_0) {
  BOOST_TEST((is<Tensor<int, batch, 100>>(TensorSignature<int, 256, 100>{}.get_placeholder())));
  BOOST_TEST((is<StringTensor<batch, 2>>(TensorSignature<std::string, 5, 2>{}.get_placeholder())));
  BOOST_TEST(is<SparseTensor<int>>(SparseSignature<int>{}.get_placeholder()));
  const AnyPlaceholder untyped = AnySignature(dtype<float>, {9, 3}).get_placeholder("x");
  BOOST_TEST(untyped.signature().text() == "float [batch, 3]");
  const auto typed = untyped.as(TensorSignature<float, batch, 3>{});
  BOOST_TEST(typed.name() == "x:0");
  BOOST_TEST(typed.is(untyped.as(TensorSignature<float, 1, 3>{})));
  BOOST_TEST(throws([&] { untyped.as(TensorSignature<float, batch, 4>{}); }, {"x", "[batch, 3]", "[batch, 4]"}));
}

BOOST_AUTO_TEST_CASE(a_placeholder_keeps_rank_0_and_an_unknown_rank) {
  BOOST_TEST(is<Tensor<float>>(TensorSignature<float>{}.get_placeholder()));
  BOOST_TEST(AnySignature(dtype<float>, {}).get_placeholder().signature().text() == "float []");
  BOOST_TEST(any_strings.get_placeholder().signature() == any_strings);
}

BOOST_AUTO_TEST_CASE(a_feature_spec_has_the_stored_dtype_and_no_batch) {
  BOOST_TEST(
      (TensorSignature<int, batch, 2, 3>{}.get_feature_spec() == FeatureSpec{dtype<std::int64_t>, false, {2, 3}}));
  BOOST_TEST((TensorSignature<double, 8>{}.get_feature_spec() == FeatureSpec{dtype<float>}));
  BOOST_TEST((SparseSignature<int>{}.get_feature_spec() == FeatureSpec{dtype<std::int64_t>, true}));
  for (const Dtype type : {dtype<std::int64_t>, dtype<float>, dtype<std::string>})
    BOOST_TEST((AnySignature(type, {batch}).get_feature_spec() == FeatureSpec{type}));
}

BOOST_AUTO_TEST_CASE(an_unparsable_signature_fails_when_its_spec_is_asked_for) {
  const auto spec_of = [](const AnySignature& signature) { return [=] { signature.get_feature_spec(); }; };
  BOOST_TEST(throws(spec_of({dtype<std::uint8_t>, {batch}}), {"dtype must be", "uint8"}));
  BOOST_TEST(throws(spec_of(AnySignature::sparse(dtype<bool>)), {"dtype must be", "bool"}));
  BOOST_TEST(throws(spec_of(any_strings), {"rank must be known"}));
  BOOST_TEST(throws(spec_of({dtype<int>, {batch, open_size}}), {"only dimension 0", "[batch, any]"}));
  BOOST_TEST(throws(spec_of({dtype<int>, {}}), {"needs a dimension 0"}));
}

BOOST_AUTO_TEST_CASE(signatures_have_the_structure_of_their_tensors) {
  BOOST_TEST(is<std::nullopt_t>(create_signatures(std::nullopt)));
  BOOST_TEST(!create_signatures(std::optional<Array<int, 2>>()));
  BOOST_TEST((is<TensorSignature<int, 2>>(create_signatures(Array<int, 2>{}))));
  const auto typed = create_signatures(dict(field<"a">(placeholder<int, batch>()), field<"b">(SparseArray<float>())));
  BOOST_TEST((is<TensorSignature<int, batch>>(get<"a">(typed)) && is<SparseSignature<float>>(get<"b">(typed))));
  const auto untyped = create_signatures(std::map<std::string, AnyTensor>{{"a", placeholder<int, 3>()}});
  BOOST_TEST(untyped.at("a").text() == "int32 [3]");
}

BOOST_AUTO_TEST_CASE(none_single_and_map_fit_only_their_like) {
  const Array<int, 4> tensor;
  const TensorSignature<int, batch> signature;
  BOOST_TEST(tensors_compatible(std::nullopt, std::nullopt));
  BOOST_TEST(tensors_compatible(std::optional<Array<int, 4>>(), std::optional<AnySignature>()));
  BOOST_TEST(!tensors_compatible(tensor, std::nullopt));
  BOOST_TEST(!tensors_compatible(std::nullopt, signature));
  BOOST_TEST(!tensors_compatible(dict(field<"a">(tensor)), signature));
  BOOST_TEST(!tensors_compatible(tensor, dict(field<"a">(signature))));
  BOOST_TEST(tensors_compatible(std::optional(tensor), signature));
  BOOST_TEST(!tensors_compatible(tensor, SparseSignature<int>{}));
}

BOOST_AUTO_TEST_CASE(a_map_needs_each_signatures_key_and_may_have_more) {
  const Array<int, 4> tensor;
  const auto check = [&](const auto& only_a) {
    BOOST_TEST(!tensors_compatible(dict(field<"b">(tensor)), only_a));
    BOOST_TEST(tensors_compatible(dict(field<"a">(tensor), field<"c">(Array<float>())), only_a));
    BOOST_TEST(!tensors_compatible(dict(field<"a">(Array<float, 4>())), only_a));
  };
  check(dict(field<"a">(TensorSignature<int, batch>{})));
  check(std::map<std::string, AnySignature>{{"a", TensorSignature<int, batch>{}}});
  BOOST_TEST(tensors_compatible(dict(field<"b">(tensor)), dict()));
}

BOOST_AUTO_TEST_CASE(placeholders_fit_their_signatures) {
  const auto fits = [](const auto& all) { return tensors_compatible(create_placeholders_from_signatures(all), all); };
  BOOST_TEST(fits(std::nullopt));
  BOOST_TEST(fits(TensorSignature<int, 256, 100>{}));
  BOOST_TEST(fits(SparseSignature<std::string>{}));
  BOOST_TEST(fits(std::map<std::string, AnySignature>{{"a", any_strings}, {"b", SparseSignature<int>{}}}));
  const auto named = dict(field<"z">(TensorSignature<float>{}), field<"y">(SparseSignature<int>{}));
  BOOST_TEST(get<"z">(create_placeholders_from_signatures(named)).name() == "z:0");
  BOOST_TEST(fits(dict(field<"a">(TensorSignature<float>{}), field<"b">(SparseSignature<int>{}))));
}

BOOST_AUTO_TEST_CASE(a_function_reports_its_signatures_and_takes_a_parsed_dict) {
  const auto wanted = dict(field<"x">(TensorSignature<float, batch, 2>{}), field<"ids">(SparseSignature<int>{}));
  const auto in = create_placeholders_from_signatures(wanted);
  auto total = compile(inputs(in), outputs(get<"x">(in) + cast<float>(to_dense<2>(get<"ids">(in)))));
  BOOST_TEST(is<std::remove_const_t<decltype(wanted)>>(input_signatures(total)));
  BOOST_TEST((is<TensorSignature<float, batch, 2>>(output_signatures(total))));

  const auto parse = create_example_parser_from_signatures(dict(
      field<"x">(get<"x">(wanted)), field<"ids">(get<"ids">(wanted)), field<"label">(TensorSignature<int, batch>{})));
  const auto parsed = parse(std::vector{Example().add("x", {0.5, 1.5}).add("ids", 7).add("label", 1).serialize()});
  BOOST_TEST(close(total(parsed), {7.5, 1.5}, 0));

  using Floats = std::map<std::string, TensorSignature<float, batch, 2>>;
  const auto by_name = create_placeholders_from_signatures(Floats{{"a", {}}});
  auto twice = compile(inputs(by_name), outputs(2 * by_name.at("a")));
  const Array<float, 1, 2> pair{{1, 2}};
  BOOST_TEST(input_signatures(twice).contains("a"));
  BOOST_TEST(close(twice(dict(field<"b">(Array<float, 1, 2>()), field<"a">(pair))), {2, 4}, 0));
  BOOST_TEST(close(twice(std::map<std::string, Array<float, 1, 2>>{{"a", pair}, {"b", {}}}), {2, 4}, 0));
  BOOST_TEST(throws([&] { twice(dict(field<"b">(pair))); }, {"keys differ", "\"a\""}));
}

BOOST_AUTO_TEST_CASE(a_sparse_model_has_a_summary_but_no_onnx_form) {
  const auto words = sparse_placeholder<std::string>("words");
  const Tensor topic = words | hash_buckets<10>() | embedding_bag<10, 3>("bag");
  BOOST_TEST(summary(topic).parameters == 30);
  BOOST_TEST(throws([&] { export_onnx("unused", inputs(words), outputs(topic)); }, {"no ONNX form", "words"}));
}

// The expected buckets are from `tf.strings.to_hash_bucket_fast`.
BOOST_AUTO_TEST_CASE(strings_hash_to_the_buckets_that_tensorflow_gives) {
  const std::vector<std::string> words{
      "Hello", "TensorFlow", "2.x", "", "größe", std::string(20, 'a'), std::string(40, 'b'), std::string(100, 'c')};
  const std::vector<double> buckets{184354, 387482, 628455, 377723, 224392, 170935, 327635, 379061};
  BOOST_TEST(close(hash_buckets<1'000'003>(StringArray<batch>(words)), buckets, 0));
  BOOST_TEST(close(Array<int, 2>{-17, 42} | hash_buckets<1'000'003>(), {605632, 59059}, 0));

  const auto dense = string_placeholder<batch, 4>();
  const auto listed = sparse_placeholder<std::string>();
  auto hash =
      compile(inputs(dense, listed), outputs(hash_buckets<1'000'003>(dense), listed | hash_buckets<1'000'003>()));
  const auto [grid, lists] = hash(StringArray<batch, 4>(words), SparseArray<std::string>{{}, words});
  BOOST_TEST(close(grid, buckets, 0));
  BOOST_TEST(close(lists.values(), buckets, 0));
  BOOST_TEST(close(lists.row_ends(), {0, 8}, 0));
}

BOOST_AUTO_TEST_SUITE_END()
