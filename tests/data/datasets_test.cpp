#include <unistd.h>

#include <atomic>
#include <functional>
#include <numeric>
#include <set>
#include <span>
#include <sstream>
#include <sys/wait.h>
#include <thread>
#include <variant>

#include <tenon/data.hpp>

#include "support/support.hpp"

namespace datasets_test {

using namespace tenon;
using support::throws;
using Numbers = std::vector<int>;

Array<int, batch> count_to(int count) {
  Array<int, batch> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Reads as a file does: once through, with no size, and reusing its buffer.
struct Lines {
  struct Iterator {
    using value_type = std::string_view;
    using difference_type = Index;
    const Lines* lines;
    int number = 0;
    std::string buffer = "0";

    std::string_view operator*() const { return buffer; }
    Iterator& operator++() {
      if (++number == lines->bad) throw Error("bad line");
      buffer = std::to_string(number);
      if (lines->reached) *lines->reached = number;
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return number == lines->count; }
  };

  int count;
  int bad = -1;
  std::atomic<int>* reached = nullptr;

  Iterator begin() const { return {this}; }
  std::default_sentinel_t end() const { return {}; }
};

Dataset<int> read_numbers(Lines lines) {
  return dataset(lines).map([](const std::string& line) { return std::stoi(line); });
}

using Batches = Dataset<Array<int, batch>>;

std::vector<Numbers> listed(const auto& batches) {
  std::vector<Numbers> all;
  for (const auto& numbers : batches) all.emplace_back(numbers.begin(), numbers.end());
  return all;
}

Numbers joined(const auto& batches) {
  Numbers all;
  for (const auto& numbers : batches) all.insert(all.end(), numbers.begin(), numbers.end());
  return all;
}

/// Eleven numbers in batches of five, by each route.
std::vector<Batches> pipelines() {
  const auto jitter = [](int number, Random& random) { return number + 100 * static_cast<int>(random.bits() % 50); };
  const auto item = [](const Array<int>& row) { return row.item(); };
  const std::vector<Array<int, batch>> ready{count_to(5), count_to(5) + 5, count_to(1) + 10};
  return {dataset(count_to(11)).shuffle(1).batch(5),
          dataset(count_to(11)).shuffle(1).map(item).map_random(2, jitter).batch(5).prefetch(),
          read_numbers({11}).shuffle(1, 4).batch(5), dataset(ready).shuffle(3, 2)};
}

static_assert(std::ranges::input_range<Batches> && std::ranges::input_range<Pass<int>>);

BOOST_AUTO_TEST_SUITE(datasets)

BOOST_AUTO_TEST_CASE(rows_stay_together_and_the_last_batch_is_short) {
  const Array<float, 3, 2> points{{0, 1}, {10, 11}, {20, 21}};
  const auto data = dataset(points * 2, count_to(3)).shuffle(5).batch(2);
  Numbers sizes;
  for (const auto& [x, label] : data) {
    static_assert(std::same_as<decltype(x), const Array<float, batch, 2>>);
    sizes.push_back(label.size());
    for (Index i = 0; i < label.size(); ++i) BOOST_TEST(x(i, 1) == 20 * label(i) + 2);
  }
  BOOST_TEST(sizes == (Numbers{2, 1}));
  BOOST_TEST(data.size() == 2);
  BOOST_TEST(joined(dataset(count_to(5)).batch(2, {.drop_last = true})) == (Numbers{0, 1, 2, 3}));
  BOOST_TEST(joined(read_numbers({5}).batch(2, {.drop_last = true})) == (Numbers{0, 1, 2, 3}));
  BOOST_TEST(listed(dataset(count_to(0)).shuffle(1).batch(2)).empty());
}

BOOST_AUTO_TEST_CASE(dicts_are_batched_by_key_and_tuples_are_spread_for_map) {
  const auto by_key = dataset(dict(field<"a">(count_to(3)), field<"b">(Array<float, 3, 1>{{5}, {6}, {7}})));
  const auto rows_first = by_key.map([](auto row) { return row; }).batch(2);
  BOOST_TEST(support::close(get<"b">(*rows_first.begin()), {5, 6}));
  BOOST_TEST(support::close(get<"a">(*by_key.batch(2).from({0, 1}).begin()), {2}));

  const auto sums = dataset(count_to(3), count_to(3)).batch(3).map([](auto a, auto b) { return a + b; });
  static_assert(std::same_as<decltype(sums), const Batches>);
  BOOST_TEST(joined(sums) == (Numbers{0, 2, 4}));
}

BOOST_AUTO_TEST_CASE(strings_are_kept_and_batched_as_lists) {
  const auto lines = dataset(Lines{3}).batch(2);
  BOOST_TEST(*lines.begin() == (std::vector<std::string>{"0", "1"}));
  BOOST_TEST(*dataset(lines).shard(1, 2).begin() == (std::vector<std::string>{"1"}));
  BOOST_TEST(!lines.has_size());
  BOOST_TEST(std::ranges::distance(lines) == 2);
}

BOOST_AUTO_TEST_CASE(each_epoch_has_its_own_order_and_a_rerun_the_same) {
  const auto data = dataset(count_to(8)).shuffle(7);
  const Numbers first = joined(data.batch(3));
  const Numbers second = joined(data.batch(3));
  BOOST_TEST(first != second);
  BOOST_TEST(std::ranges::is_permutation(second, count_to(8)));
  BOOST_TEST(second == joined(dataset(count_to(8)).shuffle(7).batch(5).epoch(1)));
  BOOST_TEST(first != joined(dataset(count_to(8)).shuffle(8).batch(3)));
  // From SplitMix64 and Fisher-Yates in Python's integers, so no compiler may differ.
  BOOST_TEST(first == (Numbers{4, 5, 3, 2, 0, 7, 6, 1}));

  const Batches stream = read_numbers({50}).shuffle(7, 10).batch(3);
  BOOST_TEST(joined(stream.epoch(0)) != joined(stream.epoch(1)));
  BOOST_TEST(std::ranges::is_permutation(joined(stream), count_to(50)));
}

BOOST_AUTO_TEST_CASE(every_order_is_equally_likely) {
  for (const Batches& data : {dataset(count_to(3)).shuffle(1).batch(3), read_numbers({3}).shuffle(1, 3).batch(3)}) {
    std::map<Numbers, int> seen;
    for (int epoch = 0; epoch < 1200; ++epoch) ++seen[joined(data)];
    BOOST_TEST(seen.size() == 6U);
    for (const auto& [order, times] : seen) BOOST_TEST(std::abs(times - 200) < 52);  // four standard deviations
  }
}

BOOST_AUTO_TEST_CASE(two_workers_and_two_epochs_draw_four_streams) {
  const auto draw = [](int rank, int epoch) {
    const auto noise = [](Array<int, batch> numbers, Random& random) {
      for (int& number : numbers) number = static_cast<int>(random.bits() % 1'000'000);
      return numbers;
    };
    return joined(dataset(count_to(8)).batch(4).map_random(1, noise).shard(rank, 2).epoch(epoch));
  };
  std::set<int> values;
  for (const int i : {0, 1, 2, 3}) {
    const Numbers drawn = draw(i / 2, i % 2);
    BOOST_TEST(drawn == draw(i / 2, i % 2));
    values.insert(drawn.begin(), drawn.end());
  }
  BOOST_TEST(values.size() == 16U);
}

BOOST_AUTO_TEST_CASE(a_position_resumes_exactly) {
  for (const Batches& data : pipelines()) {
    auto rest = listed(data.epoch(3));
    BOOST_TEST(rest.size() == 3U);
    for (auto at = data.epoch(3).begin(); at != std::default_sentinel; ++at) {
      rest.erase(rest.begin());
      BOOST_TEST((listed(data.from(at.position())) == rest));
    }
    BOOST_TEST(listed(data.from({3, 99})).empty());
  }
}

BOOST_AUTO_TEST_CASE(ranks_split_each_batch_and_take_equally_many_steps) {
  for (const Batches& data : pipelines()) {
    const auto whole = listed(data.from({2, 1}));
    std::vector<Numbers> rejoined(whole.size());
    for (const int rank : {0, 1, 2}) {
      const auto shares = listed(data.shard(rank, 3).from({2, 1}));
      BOOST_REQUIRE(shares.size() == whole.size());
      for (std::size_t i = 0; i < shares.size(); ++i) {
        BOOST_TEST(shares[i].size() <= (whole[i].size() + 2) / 3);
        rejoined[i].insert(rejoined[i].end(), shares[i].begin(), shares[i].end());
      }
    }
    BOOST_TEST((rejoined == whole));
  }
}

BOOST_AUTO_TEST_CASE(an_endless_stream_is_read_only_a_bounded_way_ahead) {
  std::atomic<int> reached = 0;
  int taken = 0;
  for (const auto& numbers : read_numbers({-1, -1, &reached}).shuffle(1, 20).batch(4).prefetch(3)) {
    taken += numbers.size();
    BOOST_TEST(reached <= taken + 20 + 3 * 4);
    if (taken > 400) break;  // which must stop the thread
  }
}

BOOST_AUTO_TEST_CASE(prefetch_works_on_a_thread_and_hands_on_its_exception_in_turn) {
  const auto thread_of = [](int) { return std::this_thread::get_id(); };
  BOOST_TEST(*read_numbers({1}).map(thread_of).prefetch().begin() != std::this_thread::get_id());
  Numbers seen;
  const auto read_all = [&] {
    for (const int number : read_numbers({9, 3}).prefetch(8)) seen.push_back(number);
  };
  BOOST_TEST(throws(read_all, {"bad line"}));
  BOOST_TEST(seen == (Numbers{0, 1, 2}));
}

BOOST_AUTO_TEST_CASE(a_range_that_reads_once_needs_a_function) {
  const auto afresh = dataset([] { return Lines{2}; });
  BOOST_TEST(std::ranges::distance(afresh) + std::ranges::distance(afresh) == 4);
  std::istringstream text("1 2 3");
  const Batches once = dataset(std::ranges::istream_view<int>(text)).batch(2);
  BOOST_TEST(joined(once) == (Numbers{1, 2, 3}));
  BOOST_TEST(throws([&] { joined(once); }, {"single-pass"}));
}

/// Consumes a counter, although its type cannot be told from that of a reader that restarts.
struct Countdown {
  struct Iterator {
    using value_type = int;
    using difference_type = Index;
    int* remaining;

    int operator*() const { return *remaining; }
    Iterator& operator++() {
      --*remaining;
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return *remaining == 0; }
  };

  int* remaining;

  Iterator begin() const { return {remaining}; }
  std::default_sentinel_t end() const { return {}; }
};

BOOST_AUTO_TEST_CASE(a_partly_consumed_source_is_rejected) {
  int remaining = 5;
  const Batches countdown = dataset(Countdown{&remaining}).batch(2);
  countdown.begin();
  BOOST_TEST(throws([&] { joined(countdown); }, {"does not restart"}));
  remaining = 0;
  BOOST_TEST(throws([&] { joined(countdown); }, {"empty when it is read again"}));

  std::istringstream text("7 7 7");
  const auto adapted = dataset(std::views::istream<int>(text) | std::views::transform(std::negate{}));
  BOOST_TEST(*adapted.begin() == -7);
  BOOST_TEST(throws([&] { adapted.begin(); }, {"single-pass"}));

  const auto filtered = dataset(Lines{5} | std::views::filter([](std::string_view line) { return line != "0"; }));
  BOOST_TEST(*filtered.begin() == "1");
  BOOST_TEST(std::ranges::distance(filtered) == 4);
}

BOOST_AUTO_TEST_CASE(views_in_a_map_result_are_copied) {
  const auto split = [](const std::string& line) {
    const std::string_view view = line;
    return std::tuple(std::vector{view.substr(0, 3), view.substr(3)}, std::optional(view), std::span(line).first(2));
  };
  const std::string line(40, 'a');
  const auto [words, whole, prefix] = *dataset(std::vector{line, std::string(40, 'b')}).map(split).prefetch().begin();
  static_assert(std::same_as<decltype(words), const std::vector<std::string>>);
  static_assert(std::same_as<decltype(whole), const std::optional<std::string>>);
  BOOST_TEST(words.at(0) + words.at(1) == line);
  BOOST_TEST(*whole == line);
  BOOST_TEST(prefix == (std::vector{'a', 'a'}));
}

struct Token {
  std::string text;
  std::optional<int> label;
  Array<float, 2> position;
  std::vector<Token> children;
};

struct BorrowedToken {
  Token token;
  std::vector<std::string_view> words;
};

static_assert(!detail::is_borrowing<Token>() && detail::is_borrowing<BorrowedToken>());
static_assert(detail::is_borrowing<std::variant<int, const char*>>() && detail::is_borrowing<std::tuple<int&>>());

BOOST_AUTO_TEST_CASE(a_type_erased_function_keeps_its_state_between_epochs) {
  const std::function<int(int)> count_calls = [count = 0](int) mutable { return count++; };
  const Batches data = read_numbers({2}).map(count_calls).batch(2);
  BOOST_TEST(joined(data) == (Numbers{0, 1}));
  BOOST_TEST(joined(data) == (Numbers{2, 3}));
}

BOOST_AUTO_TEST_CASE(a_forked_child_gets_an_error_from_an_inherited_prefetch) {
  auto iterator = read_numbers({50}).prefetch().begin();
  const pid_t child = ::fork();
  BOOST_REQUIRE(child >= 0);
  if (child == 0) {
    ::alarm(60);  // turns a deadlock into a failure
    const bool has_thrown = throws([&] { std::ranges::advance(iterator, 10); }, {"prefetch", "fork"});
    iterator = {};
    ::_exit(has_thrown ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  BOOST_TEST(status == 0);
  BOOST_TEST(*std::ranges::next(iterator, 49) == 49);
}

BOOST_AUTO_TEST_CASE(mistakes_are_named) {
  const auto rows = dataset(count_to(3));
  BOOST_TEST(throws([] { dataset(count_to(3), count_to(4)); }, {"equally many rows", "3", "[4]"}));
  BOOST_TEST(throws([&] { rows.batch(0); }, {"batch", "at least 1"}));
  BOOST_TEST(throws([&] { rows.shuffle(1, 0); }, {"buffer"}));
  BOOST_TEST(throws([&] { rows.prefetch(0); }, {"depth"}));
  BOOST_TEST(throws([&] { rows.from({0, -1}); }, {"negative"}));
  BOOST_TEST(throws([&] { rows.shard(2, 2); }, {"no rank 2 among 2"}));
  BOOST_TEST(throws([&] { rows.shard(0, 2).begin(); }, {"call batch(size) first"}));
  BOOST_TEST(throws([&] { rows.batch(2).shard(0, 2).shard(0, 2).begin(); }, {"sharded twice"}));
  BOOST_TEST(throws([] { read_numbers({3}).size(); }, {"no size"}));
  const std::vector ragged{Array<float, dim<"time">>(2), Array<float, dim<"time">>(3)};
  BOOST_TEST(throws([&] { dataset(ragged).batch(2).begin(); }, {"shapes differ", "[2]", "[3]"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace datasets_test
