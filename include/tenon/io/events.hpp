/// Writes TensorBoard's event files: scalars and histograms. Field numbers are those of `event.proto`.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <limits>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

#include <tenon/array/array.hpp>
#include <tenon/core/format.hpp>
#include <tenon/io/example_format.hpp>
#include <tenon/io/tfrecord_writer.hpp>

namespace tenon {
namespace detail {

inline constexpr std::string_view event_file_prefix = "events.out.tfevents.";

[[gnu::cold]] inline void make_folder(std::string_view context, const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail({context, ": ", folder.string(), ": cannot create the folder: ", error.message()});
}

/// Equal buckets between the least and the greatest of the finite values.
class Histogram {
 public:
  template <class T>
  Histogram(const T* values, Index size) {
    const auto for_each_finite = [&](const auto& visit) {
      for (Index i = 0; i < size; ++i) {
        if (const auto value = static_cast<double>(values[i]); std::isfinite(value)) visit(value);
      }
    };
    for_each_finite([&](double value) {
      least_ = std::min(least_, value);
      greatest_ = std::max(greatest_, value);
      count_ += 1;
      sum_ += value;
      squares_ += value * value;
    });
    if (count_ == 0) least_ = greatest_ = 0;
    // Dividing first keeps the widest range of doubles from overflowing.
    width_ = greatest_ / most_buckets - least_ / most_buckets;
    buckets_ = std::isnormal(width_) ? most_buckets : 1;
    const double scale = buckets_ > 1 ? 1 / width_ : 0;
    for_each_finite([&, origin = least_ * scale](double value) {
      const double place = value * scale - origin;
      counts_[static_cast<int>(std::clamp<double>(place, 0, buckets_ - 1))] += 1;
    });
  }

  [[gnu::cold]] void write(protozero::pbf_writer message) const {
    protozero::pbf_tag_type field = 1;
    for (const double value : {least_, greatest_, count_, sum_, squares_}) message.add_double(field++, value);
    double edges[most_buckets];
    for (int i = 0; i < buckets_; ++i) edges[i] = greatest_ - (buckets_ - 1 - i) * width_;
    message.add_packed_double(6, edges, edges + buckets_);
    message.add_packed_double(7, counts_, counts_ + buckets_);
  }

 private:
  static constexpr int most_buckets = 30;  // as many as TensorBoard draws

  double least_ = std::numeric_limits<double>::infinity();
  double greatest_ = -least_;
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double width_ = 0;
  int buckets_ = 1;
  double counts_[most_buckets]{};
};

}  // namespace detail

/// Adds a new file to a folder, which TensorBoard shows as one run.
class EventWriter {
 public:
  [[gnu::cold]] explicit EventWriter(const std::filesystem::path& folder) : file_(new_path(folder), Compression::none) {
    write(0, [](protozero::pbf_writer& event) { event.add_string(3, "brain.Event:2"); });
    flush();
  }

  [[gnu::cold]] void scalar(std::string_view tag, double value, Index step) {
    summarize(tag, "scalar", step,
              [&](protozero::pbf_writer& entry) { entry.add_float(2, static_cast<float>(value)); });
  }

  /// Leaves out NaN and infinities.
  template <Concrete X>
  void histogram(std::string_view tag, const X& values, Index step) {
    const auto& all = detail::contiguous(values);
    histogram(tag, detail::Histogram(all.data(), all.size()), step);
  }

  [[gnu::cold]] void histogram(std::string_view tag, const detail::Histogram& histogram, Index step) {
    summarize(tag, "histogram", step, [&](protozero::pbf_writer& entry) { histogram.write({entry, 5}); });
  }

  /// For a run that resumes: has TensorBoard forget what earlier files hold from `step` on.
  [[gnu::cold]] void restart_at(Index step) {
    write(step, [](protozero::pbf_writer& event) {
      constexpr int start = 1;
      protozero::pbf_writer(event, 7).add_enum(1, start);
    });
  }

  /// Lets TensorBoard see the events so far.
  void flush() { file_.flush(); }

 private:
  static double wall_time() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
  }

  /// TensorBoard reads a run's files in the order of their names, so those of one second need its fraction.
  [[gnu::cold]] static std::filesystem::path new_path(const std::filesystem::path& folder) {
    detail::make_folder("EventWriter", folder);
    return folder / detail::join({detail::event_file_prefix, detail::formatted("%.6f", wall_time()), ".", ::getpid()});
  }

  void write(Index step, const auto& fill) {
    std::string record;
    protozero::pbf_writer event(record);
    event.add_double(1, wall_time());
    event.add_int64(2, step);
    fill(event);
    file_.write(record);
  }

  /// TensorBoard shows a tag only in the dashboard of its first value.
  [[gnu::cold]] void register_tag(std::string_view tag, std::string_view kind) {
    if (!detail::is_utf8(tag)) detail::fail({"EventWriter: the tag ", detail::printable(tag), " is not UTF-8"});
    const std::string_view first_kind = kinds_by_tag_.emplace(tag, kind).first->second;
    if (first_kind != kind)
      detail::fail({"EventWriter: the tag ", tag, " already names a ", first_kind, ", so it cannot name a ", kind});
  }

  void summarize(std::string_view tag, std::string_view kind, Index step, const auto& fill) {
    register_tag(tag, kind);
    write(step, [&](protozero::pbf_writer& event) {
      protozero::pbf_writer summary(event, 5);
      protozero::pbf_writer entry(summary, 1);
      entry.add_string(1, tag.data(), tag.size());
      fill(entry);
    });
  }

  TFRecordWriter file_;
  std::map<std::string, std::string_view> kinds_by_tag_;
};

}  // namespace tenon
