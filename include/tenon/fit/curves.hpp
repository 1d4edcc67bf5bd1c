/// A run's TensorBoard events. Training and validation are two runs with the same tags, so their curves share a chart.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <tenon/fit/metrics.hpp>
#include <tenon/graph/collections.hpp>
#include <tenon/io/events.hpp>

namespace tenon::detail {

inline constexpr const char* training_events = "training";
inline constexpr const char* validation_events = "validation";

class Curves {
 public:
  Curves(const GraphData& graph, const std::vector<std::string>& names)
      : graph_(graph),
        names_(names),
        window_(names.size()),
        skipped_steps_tag_(make_unique_tag("skipped_steps", "/count")) {}

  /// Nothing is plotted before this. `step` is the number of steps that came before.
  [[gnu::cold]] void open_files(const std::filesystem::path& directory, bool validates, Index step) {
    training_.emplace(directory / training_events).restart_at(step + 1);
    if (validates) validation_.emplace(directory / validation_events).restart_at(step + 1);
  }

  void add(const Totals& batch) { window_.add(batch); }

  /// The means since the last point.
  [[gnu::cold]] void plot_training(Index step) {
    if (!training_) return;
    if (window_.faults() > 0) training_->scalar(skipped_steps_tag_, window_.faults(), step);
    plot(*training_, window_.examples() > 0 ? window_.means(names_) : Scores{}, step);
    window_.clear();
  }

  [[gnu::cold]] void plot_validation(const Scores& scores, Index step) {
    if (validation_) plot(*validation_, scores, step);
  }

  [[gnu::cold]] void plot_weights(Index step) {
    if (!training_) return;
    for (const Node* variable : members_of(graph_, collection::trainable_variables)) {
      const Buffer values = variable->storage->read();
      const Index size = values.shape.size();
      const std::string tag =
          is_metric(variable->name) ? make_unique_tag(variable->name, "/histogram") : variable->name;
      if (values.dtype == dtype<float>) training_->histogram(tag, {values.as<float>(), size}, step);
      if (values.dtype == dtype<double>) training_->histogram(tag, {values.as<double>(), size}, step);
    }
    training_->flush();
  }

 private:
  bool is_metric(const std::string& tag) const { return std::ranges::contains(names_, tag); }

  /// Appends `suffix` until `tag` is the name of neither a metric nor a node.
  [[gnu::cold]] std::string make_unique_tag(std::string tag, std::string_view suffix) const {
    while (is_metric(tag) || graph_.named(tag)) tag += suffix;
    return tag;
  }

  [[gnu::cold]] static void plot(EventWriter& writer, const Scores& scores, Index step) {
    for (std::size_t i = 0; i < scores.names.size(); ++i) writer.scalar(scores.names[i], scores.values[i], step);
    writer.flush();
  }

  const GraphData& graph_;
  const std::vector<std::string>& names_;
  Totals window_;
  std::string skipped_steps_tag_;
  std::optional<EventWriter> training_;
  std::optional<EventWriter> validation_;
};

}  // namespace tenon::detail
