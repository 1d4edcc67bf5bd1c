/// `Graph`, and each thread's stack of default graphs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include <tenon/core/shared_object.hpp>
#include <tenon/graph/graph_data.hpp>
#include <tenon/graph/op.hpp>
#include <tenon/graph/runtime.hpp>

namespace tenon {

class Graph;

namespace detail {

/// Weak rather than inline: g++ makes an inline variable one for the whole process, even across plug-ins.
[[gnu::weak]] constinit thread_local Graph* active_graph = nullptr;  // NOLINT(misc-definitions-in-headers)

}  // namespace detail

/// Makes a graph this thread's default until the guard is destroyed.
class [[nodiscard]] DefaultGraphGuard {
 public:
  explicit DefaultGraphGuard(Graph& graph) : previous_(std::exchange(detail::active_graph, &graph)) {}
  DefaultGraphGuard(const DefaultGraphGuard&) = delete;
  DefaultGraphGuard& operator=(const DefaultGraphGuard&) = delete;
  ~DefaultGraphGuard() { detail::active_graph = previous_; }

 private:
  Graph* previous_;
};

/// One thread at a time may build on a graph or evaluate it.
class Graph {
 public:
  [[gnu::cold, gnu::noinline]] Graph() : data_(detail::make_shared_object<detail::GraphData>()), runtime_(*data_) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  [[gnu::cold, gnu::noinline]] ~Graph() = default;

  DefaultGraphGuard as_default_graph() & { return DefaultGraphGuard(*this); }

  Runtime& runtime() { return runtime_; }

  /// The number of ops.
  std::size_t size() const { return data_->nodes.size(); }

  Op get_op(Index id) const { return Op(AnyTensor(&data_->node(id))); }

  bool contains(const AnyTensor& tensor) const { return tensor.node()->graph == data_.get(); }

  /// Seeds the variables created, and the functions compiled, from here on. The seed is 0 until then.
  void set_random_seed(std::uint64_t seed) {
    data_->seed = seed;
    data_->streams = 0;
  }

  /// Logs each named layer's input and output shapes as the model is built.
  void log_shapes(bool on = true) { data_->logs_shapes = on; }

  /// Sends warnings and the shape log, a line a call, to `sink` instead of standard error.
  void set_log(std::function<void(std::string_view)> sink) { data_->log_sink = std::move(sink); }

  detail::GraphData& data() const { return *data_; }

 private:
  std::shared_ptr<detail::GraphData> data_;
  Runtime runtime_;
};

/// The innermost active graph, or else this thread's own, which is made on first use.
[[gnu::cold, gnu::visibility("hidden")]] inline Graph& get_default_graph() {
  if (!detail::active_graph) {
    thread_local Graph fallback;
    detail::active_graph = &fallback;
  }
  return *detail::active_graph;
}

inline void set_random_seed(std::uint64_t seed) {
  get_default_graph().set_random_seed(seed);
}

}  // namespace tenon
