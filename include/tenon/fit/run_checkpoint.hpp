/// A run in one file, so that no kill can leave its parts out of step.
///
/// It is an ordinary checkpoint, which `load` reads, with more tensors under `.fit/`.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenon/core/shared_object.hpp>
#include <tenon/fit/run_state.hpp>
#include <tenon/io/checkpoint.hpp>
#include <tenon/plan/plan.hpp>

namespace tenon::detail {

class RunCheckpoint {
 public:
  /// A streaming state belongs to one rank's examples, so it is in the file only if `is_alone`.
  [[gnu::cold]] RunCheckpoint(const GraphData& graph, Plan& plan, RunState& state, bool is_alone)
      : graph_(graph), plan_(plan), state_(state), streaming_states_(is_alone ? plan.states().size() : 0) {
    for (const Node* variable : members_of(graph, collection::global_variables)) {
      add(variable->name, variable->storage);
      nodes_.back()->variable.optimizer_step = variable->variable.optimizer_step;
    }
  }

  [[gnu::cold]] void save(const std::filesystem::path& path) && {
    const History& history = state_.history;
    Counters counters{state_.position,       state_.batches,         history.steps,
                      history.skipped_steps, state_.faults_in_a_row, history.best_epoch.value_or(-1),
                      state_.random_stream};
    add_own("counters", dtype<std::int64_t>, counters_shape).store({&counters, counters_shape, dtype<std::int64_t>});
    add_own("first_data_epoch", dtype<Index>, {}).store({&state_.first_data_epoch, {}, dtype<Index>});

    std::vector<double> table;
    for (Index row = 0; row <= state_.position.epoch; ++row) {
      EpochTotals& epoch = row < state_.position.epoch ? state_.finished[row] : state_.current;
      for_each_number(epoch, [&](double& number) { table.push_back(number); });
    }
    add_own("epochs", dtype<double>, {}).store({table.data(), {state_.position.epoch + 1, columns()}, dtype<double>});
    add_best_weights();
    for (Index i = 0; i < streaming_states_ && state_.position.batch > 0; ++i) {
      const Plan::State& held = plan_.states()[i];
      const Dtype type = plan_.value(held.step).dtype;
      add_own(join({"state/", i}), type, {}).store({held.bytes.data(), held.shape, type});
    }
    Metadata metadata{{"fit_version", version},
                      {"metrics", metric_list()},
                      {"monitor", state_.monitored},
                      {"epoch", join({state_.position.epoch})},
                      {"batch", join({state_.position.batch})},
                      {"step", join({history.steps})},
                      {"first_comparable_epoch", join({state_.first_comparable_epoch})}};
    write_fingerprint(metadata, "training", state_.training_fingerprint);
    write_fingerprint(metadata, "validation", state_.validation_fingerprint);
    write_checkpoint("fit", path, nodes_, metadata);
  }

  /// If it throws, no variable has changed.
  [[gnu::cold]] void load(const std::filesystem::path& path, bool keeps_best) && {
    const Source source("fit", path);
    const safetensors::Header header = safetensors::HeaderReader(source).read();
    Restore own("fit", path);
    require_same_run(own, header, keeps_best);
    state_.first_comparable_epoch = read_integer(own, "first_comparable_epoch").value_or(0);
    state_.training_fingerprint = read_fingerprint(own, "training");
    state_.validation_fingerprint = read_fingerprint(own, "validation");

    const auto stored = [&](const std::string& name, Dtype type) -> Storage& {
      const auto found = header.entries.find(join({prefix, name}));
      return add_own(name, type, found == header.entries.end() ? Extents{} : found->second.shape);
    };
    const std::size_t first_own = nodes_.size();
    const Storage& counters = add_own("counters", dtype<std::int64_t>, counters_shape);
    const Storage& table = stored("epochs", dtype<double>);
    const Storage& first_epoch = add_own("first_data_epoch", dtype<Index>, {});
    fill(own, first_own);
    state_.first_data_epoch = *first_epoch.buffer().as<Index>();
    adopt(*counters.buffer().as<Counters>(), table.buffer(), source);

    for (const Node* variable : model_variables_of(graph_)) {
      if (keeps_best && state_.history.best_epoch)
        state_.best_weights.push_back(new_storage(variable->dtype, variable->storage->shape));
    }
    add_best_weights();
    const std::size_t first_state = nodes_.size();
    for (Index i = 0; i < streaming_states_ && header.entries.contains(join({prefix, "state/", i})); ++i)
      stored(join({"state/", i}), plan_.value(plan_.states()[i].step).dtype);
    Restore all("fit", path);
    fill(all, 0);
    for (std::size_t i = first_state; i < nodes_.size(); ++i)
      plan_.set_state(static_cast<Index>(i - first_state), nodes_[i]->storage->buffer());
  }

 private:
  struct Counters {
    Position position;
    Index batches;
    Index steps;
    Index skipped_steps;
    Index faults_in_a_row;
    Index best_epoch;
    std::uint64_t random_stream;
  };

  static constexpr Extents counters_shape{8};
  static_assert(sizeof(Counters) == counters_shape.size() * sizeof(std::int64_t));
  static constexpr std::string_view prefix = ".fit/";
  static constexpr const char* version = "1";

  static void for_each_number(EpochTotals& epoch, const auto& visit) {
    for (double& number : epoch.training.numbers) visit(number);
    for (double& number : epoch.validation.numbers) visit(number);
    visit(epoch.seconds);
  }

  [[gnu::cold]] static void write_fingerprint(Metadata& metadata, const std::string& name,
                                              const std::optional<Fingerprint>& fingerprint) {
    if (!fingerprint) return;
    metadata[name + "_hash"] = join({static_cast<Index>(fingerprint->hash)});
    metadata[name + "_row_count"] = join({fingerprint->row_count});
  }

  [[gnu::cold]] static std::optional<Fingerprint> read_fingerprint(const Restore& restore, const std::string& name) {
    const std::optional<Index> hash = read_integer(restore, name + "_hash");
    const std::optional<Index> row_count = read_integer(restore, name + "_row_count");
    if (!hash || !row_count) return std::nullopt;
    return Fingerprint{static_cast<std::uint64_t>(*hash), *row_count};
  }

  /// Empty if the metadata lacks `key`, as that of an earlier release does.
  [[gnu::cold]] static std::optional<Index> read_integer(const Restore& restore, const std::string& key) {
    const std::string text = restore.metadata(key);
    if (text.empty()) return std::nullopt;
    Index value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || *end != '\0') restore.source().refuse({"it is damaged: ", key, " is not an integer"});
    return value;
  }

  /// With room to count on.
  static bool is_count(double number) { return number >= 0 && number <= 0x1p62; }

  Index columns() const { return 2 * std::ssize(state_.current.training.numbers) + 1; }

  [[gnu::cold]] std::string metric_list() const {
    std::string list;
    for (const std::string& name : state_.names) list += join({list.empty() ? "" : ", ", printable(name)});
    return list;
  }

  [[gnu::cold]] static std::shared_ptr<Storage> new_storage(Dtype type, const Extents& shape) {
    auto storage = make_shared_object<Storage>();
    storage->dtype = type;
    storage->shape = shape;
    return storage;
  }

  /// A stand-in has default settings, so a resume also fills the variables that have `restore = false`.
  [[gnu::cold]] Storage& add(const std::string& name, const std::shared_ptr<Storage>& storage) {
    Node& node = stand_ins_.emplace_back();
    node.name = name;
    node.dtype = storage->dtype;
    node.storage = storage;
    nodes_.push_back(&node);
    return *storage;
  }

  [[gnu::cold]] Storage& add_own(std::string_view name, Dtype type, const Extents& shape) {
    return add(join({prefix, name}), new_storage(type, shape));
  }

  [[gnu::cold]] void add_best_weights() {
    for (std::size_t i = 0; i < state_.best_weights.size(); ++i)
      add(join({prefix, "best/", model_variables_of(graph_)[i]->name}), state_.best_weights[i]);
  }

  [[gnu::cold]] void fill(Restore& restore, std::size_t first) const {
    for (Node* node : std::span(nodes_).subspan(first)) restore.bind(node, node->name, {node->storage->shape});
    restore.run("\nA run resumes only with the model, the optimizer and the keep_best that it started with.");
  }

  [[gnu::cold]] void require_same_run(const Restore& restore, const safetensors::Header& header,
                                      bool keeps_best) const {
    const Source& source = restore.source();
    require_known_version(restore);
    if (restore.metadata("fit_version") != version) source.refuse({"it is not a checkpoint that this fit can resume"});
    if (restore.metadata("metrics") != metric_list())
      source.refuse({"its metrics are {", restore.metadata("metrics"), "}, not {", metric_list(), "}"});
    if (const std::string earlier = restore.metadata("monitor"); earlier != state_.monitored)
      source.refuse({"its best epoch is the one with ", earlier, ", not ", state_.monitored});
    for (const auto& [name, entry] : header.entries) {
      if (!keeps_best && name.starts_with(join({prefix, "best/"})))
        source.refuse({"it holds the best weights so far, which the next save would lose; set keep_best"});
      if (!name.starts_with(prefix) && !graph_.named(name)) source.refuse({"the graph lacks its variable ", name});
    }
  }

  [[gnu::cold]] void adopt(const Counters& counters, const Buffer& table, const Source& source) {
    const auto [epoch, batch] = counters.position;
    const Index counts[]{
        epoch, batch, counters.steps, counters.skipped_steps, counters.faults_in_a_row, state_.first_data_epoch};
    const bool fits = std::all_of(std::begin(counts), std::end(counts), is_count) && counters.best_epoch < epoch;
    if (!fits || table.shape.rank != 2 || table.shape[0] - 1 != epoch || table.shape[1] != columns())
      source.refuse({"it is damaged: its counters do not fit its history"});
    state_.has_batch_count_changed = counters.batches >= 0 && state_.batches >= 0 && counters.batches != state_.batches;
    if (batch > 0 && state_.has_batch_count_changed)
      source.refuse({"it is partway through an epoch of ", counters.batches, " batches, not ", state_.batches});

    const double* next = table.as<double>();
    for (Index row = 0; row <= epoch; ++row) {
      for_each_number(state_.current, [&](double& number) { number = *next++; });
      for (const Totals* totals : {&state_.current.training, &state_.current.validation}) {
        if (!is_count(totals->examples()) || !is_count(totals->faults()))
          source.refuse({"it is damaged: its history has an impossible count"});
      }
      if (row < epoch) state_.finish_epoch();
    }
    state_.position = counters.position;
    state_.faults_in_a_row = counters.faults_in_a_row;
    state_.random_stream = counters.random_stream;
    state_.history.steps = counters.steps;
    state_.history.skipped_steps = counters.skipped_steps;
    if (counters.best_epoch >= 0) state_.history.best_epoch = counters.best_epoch;
  }

  const GraphData& graph_;
  Plan& plan_;
  RunState& state_;
  Index streaming_states_;
  std::deque<Node> stand_ins_;
  std::vector<Node*> nodes_;
};

}  // namespace tenon::detail
