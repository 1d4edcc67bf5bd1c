/// The nodes of a graph, with their ids, names and collections. Tensors share ownership of it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tenon/core/bounded_list.hpp>
#include <tenon/core/error.hpp>
#include <tenon/core/format.hpp>
#include <tenon/core/shared_object.hpp>
#include <tenon/core/sizes.hpp>
#include <tenon/graph/node.hpp>

namespace tenon::detail {

struct Defaults;

/// Whether `variable` creates, finds, or does whichever fits.
enum class Reuse : std::uint8_t { off, automatic, on };

/// What the scopes that are open have set.
struct OpenScopes {
  std::string path;
  Reuse reuse = Reuse::off;
  std::string layer_path;  ///< of the innermost named layer
  std::string_view layer_kind;
  std::shared_ptr<const Defaults> defaults;
};

/// Nodes are stored together, in blocks that double, since passes over a large graph are bound by memory.
struct NodeBlock {
  BoundedList<Node> nodes;
  std::unique_ptr<NodeBlock> earlier;

  // g++ would inline the recursion into itself, at 2% of a program's build time.
  [[gnu::cold, gnu::noinline]] ~NodeBlock() = default;
};

struct GraphData : std::enable_shared_from_this<GraphData> {
  /// Nodes by a string. Names, op types and collections share the type, so that it is compiled once.
  using Lists = std::unordered_map<std::string, std::vector<Node*>>;

  std::unique_ptr<NodeBlock> newest_block;
  std::vector<Node*> nodes;  ///< by id; null for one that `release_temporaries` has released
  std::vector<Node*> free_nodes;
  Lists names;  ///< those that were given
  Lists types;
  Lists collections;
  Lists notes;               ///< what has been done once already, such as a derived tensor
  std::vector<Node*> sized;  ///< the variables that give named dims their sizes
  std::vector<Node*> fed;    ///< the placeholders that have values, latest first

  std::shared_ptr<std::atomic<std::uint64_t>> change_count = make_shared_object<std::atomic<std::uint64_t>>(1);
  std::uint64_t seed = 0;
  std::uint64_t streams = 0;        ///< random streams handed out so far
  Index first_temporary_id = -1;    ///< the node count at the first `eval`
  Index bytes_since_release = 0;    ///< of the nodes and results that were added
  bool has_just_evaluated = false;  ///< no node was added since the last `eval`
  Mode mode = Mode::inference;
  OpenScopes scopes;
  bool names_may_clash = false;  ///< a generated name has no slash, so only given names without one can take it
  bool logs_shapes = false;
  std::atomic<bool> is_evaluating = false;
  std::function<void(std::string_view)> log_sink;

  [[gnu::cold]] GraphData() = default;
  GraphData(const GraphData&) = delete;
  GraphData& operator=(const GraphData&) = delete;

  [[gnu::cold, gnu::noinline]] ~GraphData() = default;

  [[gnu::cold]] static const std::vector<Node*>& find(const Lists& lists, std::string_view key) {
    static const std::vector<Node*> none;
    const auto found = lists.find(std::string(key));
    return found == lists.end() ? none : found->second;
  }

  [[gnu::cold, gnu::noinline]] static void append(Lists& lists, std::string_view key, Node* node) {
    // Not `operator[]`, whose `std::piecewise_construct` is a GNU unique symbol.
    auto list = lists.find(std::string(key));
    if (list == lists.end()) list = lists.insert(Lists::value_type(key, std::vector<Node*>())).first;
    list->second.push_back(node);
  }

  /// Accepts the name of the op, or of its output.
  [[gnu::cold]] Node* named(std::string_view name) const {
    if (name.ends_with(":0")) name.remove_suffix(2);
    if (const auto& given = find(names, name); !given.empty()) return given.front();
    // Generated names are seldom asked for, and a table of them all would dominate building a large graph.
    for (Node* node : find(types, name.substr(0, name.find('_')))) {
      if (node->name == name) return node;
    }
    return nullptr;
  }

  /// The nodes that have not been released, by id.
  [[gnu::cold]] std::vector<Node*> list_nodes() const {
    std::vector<Node*> listed = nodes;
    std::erase(listed, nullptr);
    return listed;
  }

  [[gnu::cold]] Node& node(Index id) const {
    if (id < 0 || id >= std::ssize(nodes))
      fail({"the graph has no op with id ", id, "; it has ", nodes.size(), " ops"});
    if (!nodes[id]) fail({"the op with id ", id, " was released, since no tensor referred to it"});
    return *nodes[id];
  }

  /// Checkpoints, ONNX files and TensorBoard events hold names as UTF-8.
  [[gnu::cold]] static void require_utf8(std::string_view name) {
    if (!is_utf8(name)) fail({"the name \"", printable(name), "\" is not valid UTF-8"});
  }

  /// Adds a node, called `name` if that is given and free, and else after its type.
  [[gnu::cold, gnu::noinline]] Node* add(std::string_view type, Role role, Dtype dtype, const Dims& dims,
                                         std::string_view name = {}) {
    require_utf8(name);
    if (free_nodes.empty() && (!newest_block || newest_block->nodes.is_full())) {
      auto block = std::make_unique<NodeBlock>();
      block->nodes.reserve(std::ssize(nodes) + 16);
      block->earlier = std::move(newest_block);
      newest_block = std::move(block);
    }
    Node* node = free_nodes.empty() ? &newest_block->nodes.emplace_back() : free_nodes.back();
    if (!free_nodes.empty()) free_nodes.pop_back();
    bytes_since_release += sizeof(Node);
    has_just_evaluated = false;
    node->graph = this;
    node->id = static_cast<int>(nodes.size());
    node->type = type;
    node->scope = scopes.path;
    node->role = role;
    node->dtype = dtype;
    node->dims = dims;
    node->storage = make_shared_object<Storage>();
    node->storage->dtype = dtype;
    nodes.push_back(node);

    const auto& earlier = find(types, type);
    node->number = earlier.empty() ? -1 : earlier.back()->number;
    node->number = std::max(node->number, std::ssize(earlier) - 1);
    do {
      node->name = ++node->number == 0 ? node->type : join({type, "_", node->number});
    } while (names_may_clash && !find(names, node->name).empty());
    append(types, type, node);
    if (!name.empty()) rename(*node, name);
    return node;
  }

  [[gnu::cold, gnu::noinline]] void rename(Node& node, std::string_view name) {
    require_utf8(name);
    if (const Node* holder = named(name); holder && holder != &node) {
      return log({"warning: the name ", name, " is taken, so this op is called ", node.name});
    }
    if (node.has_given_name) names.erase(node.name);
    node.name = name;
    node.has_given_name = true;
    names_may_clash = names_may_clash || !name.contains('/');
    node.is_pinned = true;
    append(names, name, &node);
  }

  /// An op's type is its name in CamelCase.
  [[gnu::cold, gnu::noinline]] Node* add_op(const Kernel& kernel, Dtype dtype, const Dims& dims,
                                            std::span<Node* const> inputs) {
    std::string type;
    bool capital = true;
    for (const char letter : kernel.traits().name) {
      if (letter != '_') type += capital && letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;
      capital = letter == '_';
    }
    for (const Node* input : inputs) require_own(kernel.traits().name, *input);
    Node* node = add(type, Role::computed, dtype, dims);
    node->kernel = kernel;
    node->follows_assertion = kernel.traits().asserts_shape;
    for (Node* input : inputs) {
      node->inputs.push_back(input);
      node->follows_assertion = node->follows_assertion || input->follows_assertion;
      node->implies_training = node->implies_training || input->implies_training;
      inherit_lengths(*node, *input);
    }
    return node;
  }

  /// Sequence lengths pass to a result that keeps the batch and time axes of an operand.
  [[gnu::cold]] static void inherit_lengths(Node& node, const Node& input) {
    if ((!input.sequence_lengths && !input.has_ambiguous_lengths) || node.dims.rank < 3) return;
    const bool is_first = node.inputs.size() == 1;
    const bool keeps_axes =
        node.dims[0] == input.dims[0] && node.dims[1] == input.dims[1] && !node.kernel.traits().reorders_elements;
    if (!is_first && (!keeps_axes || node.kernel.traits().has_other_sequences)) return;
    const bool conflicts = node.sequence_lengths && node.sequence_lengths != input.sequence_lengths;
    node.has_ambiguous_lengths = node.has_ambiguous_lengths || input.has_ambiguous_lengths || !keeps_axes || conflicts;
    node.sequence_lengths = input.sequence_lengths;
  }

  [[gnu::cold, gnu::noinline]] Node* add_constant(const Dims& dims, const Buffer& value) {
    Node* node = add("Constant", Role::constant, value.dtype, dims);
    node->storage->store(value);
    bytes_since_release += value.bytes();
    return node;
  }

  /// Joins a collection that the node cannot be in yet.
  void enrol(std::string_view key, Node* node) {
    node->is_pinned = true;
    append(collections, key, node);
  }

  /// Joins a collection, once.
  [[gnu::cold, gnu::noinline]] void collect(std::string_view key, Node* node) {
    for (const Node* member : find(collections, key)) {
      if (member == node) return;
    }
    enrol(key, node);
  }

  /// Notes `node` under `key`, and returns true, unless that key has been noted.
  [[gnu::cold]] bool note_once(std::string_view key, Node* node) {
    if (!find(notes, key).empty()) return false;
    if (node) node->is_pinned = true;
    append(notes, key, node);
    return true;
  }

  [[gnu::cold]] void require_own(std::string_view context, const Node& node) const {
    if (node.graph != this) fail({context, ": cannot mix tensors of two graphs: ", node.name, " is in another"});
  }

  [[gnu::cold]] void bind_variable_sizes(Sizes& sizes) const {
    for (const Node* node : sized) sizes.match(node->dims, node->storage->shape, node->name);
  }

  [[gnu::cold]] void log(std::initializer_list<FormatArgument> pieces) const {
    const std::string line = join(pieces);
    if (log_sink) return log_sink(line);
    std::fprintf(stderr, "tenon: %s\n", line.c_str());
  }
};

}  // namespace tenon::detail
