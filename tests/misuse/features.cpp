// Mistakes with signatures, sparse tensors and strings. `check.sh` describes the format.
#include <tenon/features.hpp>
// After it, so that errors have its short trail of includes.
#include <tenon/io/example_parser.hpp>

using namespace tenon;

const SparseTensor<int> ids;
const SparseTensor<std::string> words;

void a_dense_layer_on_a_sparse_tensor() {
  // wrong: ids | dense<4>("fc") | relu();
  // says: dense: needs dense numbers; first use to_dense, hash_buckets or embedding_bag
  ids | to_dense<3>() | cast<float>() | dense<4>("fc") | relu();
}

void a_bag_of_strings() {
  // wrong: words | embedding_bag<10, 4>("bag") | relu();
  // says: embedding_bag: indices must be integers: string; strings take hash_buckets
  words | hash_buckets<10>() | embedding_bag<10, 4>("bag") | relu();
}

void a_dense_array_for_a_sparse_input() {
  // wrong: compile(inputs(ids), outputs(to_dense<3>(ids)))(Array<int, 2, 3>());
  // says: call: a sparse input needs a SparseArray of its dtype: int32
  compile(inputs(ids), outputs(to_dense<3>(ids)))(SparseArray<int>());
}

void a_feature_spec_of_bytes() {
  // wrong: TensorSignature<std::uint8_t, batch, 3>{}.get_feature_spec();
  // says: get_feature_spec: the dtype must be int32, int64, float, double or string: uint8 [batch, 3]
  TensorSignature<int, batch, 3>{}.get_feature_spec();
}

void a_parser_for_a_dynamic_inner_dim() {
  // wrong: create_example_parser_from_signatures(TensorSignature<float, batch, dim<"time">>{});
  // says: example parser: only dimension 0 may be dynamic: float [batch, time]
  create_example_parser_from_signatures(TensorSignature<float, batch, 5>{});
}

void a_parser_for_nothing() {
  // wrong: create_example_parser_from_signatures(std::nullopt);
  // says: example parser: needs a signature, or a map of them
  create_example_parser_from_signatures(SparseSignature<int>{});
}
