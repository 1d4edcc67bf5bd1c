/// Makes the ranks' graphs copies of one model, or stops all the ranks with an error that names what differs.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/fit/group.hpp>
#include <tenon/graph/collections.hpp>

namespace tenon {
namespace detail {

/// What a rank believes, by subject: "the variable fc/W" is "float [3, 2]".
using Facts = std::map<std::string, std::string>;

[[gnu::cold]] inline std::string text_of_rank(Group& group, int root, std::string text) {
  std::uint64_t size = text.size();
  group.broadcast(std::as_writable_bytes(std::span(&size, 1)), root);
  text.resize(size);
  group.broadcast(std::as_writable_bytes(std::span(text)), root);
  return text;
}

[[gnu::cold]] inline Facts facts_of_first_rank(Group& group, const Facts& own) {
  constexpr std::string_view separator("\0", 1);
  std::string packed;
  for (const auto& [subject, fact] : own) packed += join({subject, separator, fact, separator});
  packed = text_of_rank(group, 0, packed);
  std::size_t at = 0;
  const auto next = [&] {
    std::string piece = packed.substr(at, packed.find(separator, at) - at);
    at += piece.size() + 1;
    return piece;
  };
  Facts first;
  while (at < packed.size()) {
    const std::string subject = next();
    first[subject] = next();
  }
  return first;
}

/// Empty if there is none.
[[gnu::cold]] inline std::string first_difference(const Facts& first, const Facts& own, int rank) {
  const auto fact_about = [](const Facts& facts, const std::string& subject) {
    return facts.contains(subject) ? facts.at(subject) : "missing";
  };
  for (const Facts* facts : {&first, &own}) {
    for (const auto& [subject, fact] : *facts) {
      if (fact_about(first, subject) == fact_about(own, subject)) continue;
      return join({subject, " is ", fact_about(first, subject), " on rank 0 but ", fact_about(own, subject),
                   " on rank ", rank});
    }
  }
  return "";
}

/// Every rank throws the same error, which is that of the lowest rank that differs.
[[gnu::cold]] inline void require_agreement(std::string_view context, Group& group, const Facts& own,
                                            std::string_view advice = "") {
  const std::string difference = first_difference(facts_of_first_rank(group, own), own, group.rank());
  std::vector<double> differs(group.size());
  differs[group.rank()] = difference.empty() ? 0 : 1;
  group.sum(differs);
  for (int rank = 0; rank < group.size(); ++rank) {
    if (differs[rank] > 0) fail({context, ": the ranks differ: ", text_of_rank(group, rank, difference), advice});
  }
}

/// It goes by name, since the order in which variables are made can depend on the compiler.
[[gnu::cold]] inline void broadcast_variables(std::string_view context, Group& group, const GraphData& graph) {
  std::map<std::string, Storage*> storages;
  Facts facts;
  for (const Node* variable : members_of(graph, collection::global_variables)) {
    storages[variable->name] = variable->storage.get();
    facts[join({"the variable ", variable->name})] =
        join({variable->variable.trainable ? "" : "untrainable ", variable->dtype, " ", variable->storage->shape});
  }
  require_agreement(context, group, facts);
  for (const auto& [name, storage] : storages) {
    const Buffer values = group.rank() == 0 ? storage->read() : storage->resize(storage->shape);
    group.broadcast({values.as<std::byte>(), static_cast<std::size_t>(values.bytes())}, 0);
    storage->mark_changed();
  }
}

/// Functions compiled from now on draw other random values on each rank. Rank 0 keeps those of a process alone.
inline void separate_random_streams(const Group& group, GraphData& graph) {
  graph.streams |= static_cast<std::uint64_t>(group.rank()) << 32U;
}

}  // namespace detail

/// Gives every variable its value on rank 0, as after a `load` there. All the ranks call it.
inline void broadcast_variables(Group& group, const Graph& graph = get_default_graph()) {
  detail::broadcast_variables("broadcast_variables", group, graph.data());
}

}  // namespace tenon
