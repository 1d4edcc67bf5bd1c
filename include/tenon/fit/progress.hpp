/// Tells how a run is going: a bar that is redrawn on a terminal, and plain lines anywhere else.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <sys/ioctl.h>

#include <tenon/fit/history.hpp>
#include <tenon/plan/profile.hpp>

namespace tenon::detail {

/// `8.1 s`, `4 min 07 s`, `2 h 05 min`
[[gnu::cold]] inline std::string duration_text(double seconds) {
  if (seconds < 59.5) return formatted(seconds < 9.95 ? "%.1f s" : "%.0f s", seconds);
  const bool in_hours = seconds >= 3599.5;
  const Index small_units = std::llround(in_hours ? seconds / 60 : seconds);
  return join({small_units / 60, in_hours ? " h " : " min ", small_units % 60 < 10 ? "0" : "", small_units % 60,
               in_hours ? " min" : " s"});
}

class Progress {
 public:
  /// `batches` are those of an epoch, if that is known.
  [[gnu::cold]] Progress(std::FILE* log, Index epochs, std::optional<Index> batches)
      : log_(log), epochs_(epochs), batches_(batches) {
    const char* terminal = std::getenv("TERM");
    draws_ = log && ::isatty(::fileno(log)) != 0 && !(terminal && std::string_view(terminal) == "dumb");
  }

  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  /// Counts a step, and returns whether it is time to `show`.
  bool count(double examples, double now) {
    steps_ += 1;
    examples_ += examples;
    return log_ && now - shown_at_ >= (draws_ ? bar_seconds : line_seconds);
  }

  [[gnu::cold]] void show(Position position, const Scores& scores, Index skipped, double now) {
    const double seconds = now - started_at_;
    const double speed = examples_ / seconds;
    if (batches_ && position.batch > *batches_) batches_.reset();
    std::string facts = join({position.batch, batches_ ? join({"/", *batches_}) : "", "  ", scores.text(0), "  ",
                              speed < 10 ? formatted("%.2f", speed) : with_commas(std::llround(speed)), "/s"});
    if (batches_) {
      const double all_steps = static_cast<double>(epochs_ - position.epoch) * static_cast<double>(*batches_);
      facts +=
          join({"  ", duration_text((all_steps - static_cast<double>(position.batch)) * seconds / steps_), " left"});
    }
    facts += skipped_text(skipped);
    if (draws_) {
      draw(join({title(position.epoch), " ", bar(position.batch), facts}));
    } else {
      say(join({title(position.epoch), "  step ", facts}));
    }
    shown_at_ = now;
  }

  [[gnu::cold]] void show_validation(Index epoch) { draw(join({title(epoch), " validating"})); }

  /// `end` is the position after the epoch's last batch.
  [[gnu::cold]] void end_epoch(Position end, const Epoch& epoch) {
    batches_ = end.batch;
    const std::string validation = epoch.validation.empty() ? "" : join({"validation ", epoch.validation.text()});
    const bool in_one_line = !draws_ && !validation.empty();  // a log is searched, and a terminal is narrow
    say(join({title(end.epoch), "  ", epoch.training.text(), in_one_line ? "  " + validation : "", "  ",
              duration_text(epoch.seconds), skipped_text(epoch.skipped_steps)}));
    if (draws_ && !validation.empty()) say(validation);
    shown_at_ = seconds_now();
  }

  /// A line that stays.
  [[gnu::cold]] void say(std::string_view line) {
    erase();
    write(join({printable(line), "\n"}));
  }

 private:
  static constexpr double bar_seconds = 0.1;
  static constexpr double line_seconds = 30;

  [[gnu::cold]] std::string title(Index epoch) const { return join({"epoch ", epoch + 1, "/", epochs_}); }

  [[gnu::cold]] static std::string skipped_text(Index skipped) {
    return skipped == 0 ? "" : join({"  ", skipped, " skipped as non-finite"});
  }

  [[gnu::cold]] std::string bar(Index batch) const {
    if (!batches_) return "step ";
    const Index width = std::clamp<Index>(columns() - 66, 5, 40);  // the rest of the line takes about that many
    const Index done = width * batch / *batches_;
    return join({"[", std::string(done, '#'), std::string(width - done, '.'), "] "});
  }

  [[gnu::cold]] Index columns() const {
    winsize size{};
    return ::ioctl(::fileno(log_), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  }

  /// A line that wrapped could not be redrawn. No character is wider than its bytes are many.
  [[gnu::cold]] void draw(std::string line) {
    if (!draws_) return;
    std::size_t length = std::min<std::size_t>(line.size(), columns() - 1);
    while (length > 0 && continues_character(line[length])) --length;
    line.resize(length);
    write(join({"\r", line, "\x1b[K"}));
    is_drawn_ = true;
  }

  [[gnu::cold]] void erase() {
    if (std::exchange(is_drawn_, false)) write("\r\x1b[K");
  }

  [[gnu::cold]] void write(std::string_view text) const {
    if (!log_) return;
    std::fwrite(text.data(), 1, text.size(), log_);
    std::fflush(log_);
  }

  std::FILE* log_;
  Index epochs_;
  std::optional<Index> batches_;
  bool draws_ = false;
  bool is_drawn_ = false;
  double started_at_ = seconds_now();
  double shown_at_ = started_at_;
  double steps_ = 0;
  double examples_ = 0;
};

}  // namespace tenon::detail
