/// `to_dot(tensors)`: the graph behind them in Graphviz's language, grouped by scope, with shapes on the edges.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/core/format.hpp>
#include <tenon/inspect/outline.hpp>

namespace tenon {

struct DotOptions {
  /// Draws each op, variable and constant, where a layer is otherwise one box.
  bool every_op = false;
  Mode mode = Mode::inference;
  bool left_to_right = false;
};

namespace detail {

/// Within quotes, Graphviz acts on backslashes and on HTML's entities.
[[gnu::cold]] inline std::string dot_text(std::string_view name) {
  std::string text;
  for (const char letter : printable(name)) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
    if (letter == '&') text += "amp;";
  }
  return text;
}

class Drawing {
 public:
  [[gnu::cold]] Drawing(const std::vector<AnyTensor>& results, const DotOptions& options)
      : outline_("to_dot", results, options.mode, options.every_op) {
    add({"digraph {\n  rankdir=", options.left_to_right ? "LR" : "TB", "; ranksep=0.2; nodesep=0.3\n",
         "  graph [fontname=Helvetica, fontsize=11, style=rounded, color=gray60, labeljust=l]\n",
         "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", height=0.3]\n",
         "  edge [fontname=Helvetica, fontsize=9, color=gray40, arrowsize=0.6]\n"});
    add_boxes();
    for (int block = 0; block < std::ssize(outline_.blocks()); ++block) add_edges_to(block);
    int number = 0;
    for (const AnyTensor& result : results) {
      add({"  out", number, " [shape=point, height=0.08]\n"});
      add_edge(result.node(), join({"out", number++}));
    }
    add({"}\n"});
  }

  const std::string& text() const { return text_; }

 private:
  void add(std::initializer_list<FormatArgument> pieces) { text_ += join(pieces); }

  /// Sorted by scope, the blocks of each scope follow one another, and those of the scopes within it come next.
  [[gnu::cold]] void add_boxes() {
    std::set<std::pair<std::string, int>> sorted;
    for (const Block& block : outline_.blocks())
      sorted.emplace(block.scope.empty() ? "" : block.scope + "/", static_cast<int>(sorted.size()));
    std::string open;
    for (const auto& [path, block] : sorted) {
      move_to(open, path);
      add_box(block, path);
    }
    move_to(open, "");
  }

  /// Closes and opens clusters. Both paths are empty, or end in a slash.
  [[gnu::cold]] void move_to(std::string& open, const std::string& path) {
    while (!path.starts_with(open)) {
      open.pop_back();
      open.resize(open.rfind('/') + 1);
      add({"  }\n"});
    }
    while (open != path) {
      const std::string name = path.substr(open.size(), path.find('/', open.size()) - open.size());
      open += name + "/";
      add({"  subgraph cluster", clusters_++, " { label=\"", dot_text(name), "\"\n"});
    }
  }

  [[gnu::cold]] void add_box(int index, const std::string& path) {
    const Block& block = outline_.blocks()[index];
    const Node& result = *block.nodes.back();
    std::string_view name = block.name;
    if (name.starts_with(path)) name.remove_prefix(path.size());
    const bool is_named = block.is_layer || result.has_given_name;
    const char* colour = block.is_layer || result.role == Role::variable ? "#d6e6f7"
                         : result.role == Role::placeholder              ? "#fdeec3"
                                                                         : "#f4f4f4";
    add({"  n", index, " [label=\"", is_named ? dot_text(name) + "\\n" : "", dot_text(block.kind), "\", fillcolor=\"",
         colour, "\"]\n"});
  }

  [[gnu::cold]] void add_edges_to(int block) {
    std::set<const Node*> drawn;
    for (const Node* node : outline_.blocks()[block].nodes) {
      for (Node* input : node->inputs) {
        if (outline_.block_of(input) != block && drawn.insert(input).second) add_edge(input, join({"n", block}));
      }
    }
  }

  [[gnu::cold]] void add_edge(Node* value, const std::string& target) {
    const int source = outline_.block_of(value);
    if (source >= 0) add({"  n", source, " -> ", target, " [label=\" ", value->dims, "\"]\n"});
  }

  Outline outline_;
  std::string text_;
  int clusters_ = 0;
};

}  // namespace detail

/// `tensors` is one, or a structure of them.
template <class S>
std::string to_dot(const S& tensors, const DotOptions& options = {}) {
  return detail::Drawing(detail::tensors_in<"to_dot">(tensors), options).text();
}

}  // namespace tenon
