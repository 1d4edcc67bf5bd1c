// Embeds sentences with sentence-transformers/all-MiniLM-L6-v2, and prints how alike each pair is.
// Usage: embed_tokens model.safetensors TOKENS.npz [EMBEDDINGS.npy]
//
// TOKENS.npz has `input_ids` and `attention_mask`, both [sentences, length]. In Python:
//   numpy.savez("tokens.npz", **tokenizer(sentences, padding=True, return_tensors="np"))
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <string>

#include <tenon/io.hpp>

using namespace tenon;

namespace {

constexpr int width = 384;
constexpr auto length = dim<"length">;
using Ids = Tensor<int, batch, length>;
using Mask = Tensor<bool, batch, length>;
using Hidden = Tensor<float, batch, length, width>;

// The scopes spell the names that Hugging Face's BERT gives its weights.

Hidden embed(const Ids& ids, const Tensor<int, length>& positions) {
  const Scope scope("embeddings");
  const auto words = ids | embedding<30522, width>("word_embeddings");
  const auto position_vectors = positions | embedding<512, width>("position_embeddings");
  const auto segments = zeros_like(positions) | embedding<2, width>("token_type_embeddings");
  return (words + position_vectors + segments) | layer_norm("LayerNorm");
}

Hidden add_and_norm(const std::string& name, const Hidden& skipped, const auto& x) {
  const Scope scope(name);
  return (skipped + (x | dense<width>("dense"))) | layer_norm("LayerNorm");
}

Hidden encode(const Hidden& x, const Mask& is_token) {
  const auto project = [&](const std::string& name) { return x | dense<width>("attention/self/" + name); };
  const auto mixed = attention<12>(project("query"), project("key"), project("value"), is_token);
  const Hidden attended = add_and_norm("attention/output", x, mixed);
  return add_and_norm("output", attended, attended | dense<4 * width>("intermediate/dense") | gelu());
}

/// The mean over each sentence's own tokens, scaled to length 1. So their sum does as well.
Tensor<float, batch, width> sentence_vectors(const Ids& ids, const Tensor<int, length>& positions,
                                             const Mask& is_token) {
  const auto bert = arg_scope({.epsilon = 1e-12});
  Hidden x = embed(ids, positions);
  for (int i = 0; i < 6; ++i) {
    const Scope scope("encoder/layer/" + std::to_string(i));
    x = encode(x, is_token);
  }
  const auto total = sum<1>(where(expand_dims<2>(is_token), x, 0));
  return total / maximum(sqrt(sum<1, keep_dims>(square(total))), 1e-12);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4) throw Error("usage: embed_tokens model.safetensors TOKENS.npz [EMBEDDINGS.npy]");
  auto ids = input<int, batch, length>("ids");
  auto positions = input<int, length>("positions");
  auto mask = input<int, batch, length>("mask");
  Tensor vectors = sentence_vectors(ids, positions, cast<bool>(mask));
  // Sentence vectors do not use BERT's pooler, and `positions` reposition_vectors its buffer of position ids.
  load_pytorch(argv[1], {.ignore = {"pooler.*", "embeddings.position_ids"}});
  auto predict = compile(inputs(ids, positions, mask), outputs(vectors));

  const NamedArrays tokens = read_npz(argv[2]);
  const auto token_ids = tokens.at("input_ids").as<int, batch, length>();
  Array<int, length> counting(token_ids.extent(1));
  std::iota(counting.begin(), counting.end(), 0);
  const auto embeddings = predict(token_ids, counting, tokens.at("attention_mask").as<int, batch, length>());

  const auto cosines = matmul(embeddings, transpose(embeddings));
  for (Index row = 0; row < cosines.extent(0); ++row) {
    for (Index column = 0; column < cosines.extent(1); ++column) std::printf("%7.3f", cosines(row, column));
    std::printf("\n");
  }
  if (argc > 3) write_npy(argv[3], embeddings);
} catch (const std::exception& error) {
  std::fprintf(stderr, "embed_tokens: %s\n", error.what());
  return 1;
}
