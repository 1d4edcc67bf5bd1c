// The recurrent kernels against a plain loop. Their padding and their scratch depend on the width of a vector, so this
// file too is built for every instruction set.
#include <boost/test/unit_test.hpp>
#include <vector>

#include <tenon/kernels/recurrence.hpp>
#include <tenon/kernels/recurrence_backward.hpp>
#include <tenon/kernels/small_recurrence.hpp>

#include "dice.hpp"
#include "support/plain_recurrence.hpp"

using namespace dice;

namespace {

template <class Cell, class T>
struct Problem {
  enum Operand : std::uint8_t { input, input_weights, hidden_weights, input_bias, hidden_bias, initial };

  Sequences sizes;
  Index columns = Cell::gates * sizes.units;
  support::PlainRecurrence plain{Cell::gates, sizes.units, sizes.steps, sizes.backwards, {}};
  std::vector<std::vector<T>> operands;
  std::vector<Exact> exact;
  Bytes packed;

  Problem(Dice& dice, const Sequences& given) : sizes(given) {
    plain.lengths.assign(sizes.examples, static_cast<int>(sizes.steps));
    for (const Index count : {sizes.positions() * sizes.features, sizes.features * columns, sizes.units * columns,
                              columns, columns, sizes.examples * Cell::states * sizes.units}) {
      operands.push_back(dice.values<T>(count));
      for (T& value : operands.back()) value /= 8;  // so that the gates stay open, and errors do not grow
      exact.emplace_back(operands.back().begin(), operands.back().end());
    }
    packed =
        pack_with(GateWeights<T, Cell::gates>::packer,
                  {buffer(input_weights, {sizes.features, columns}), buffer(hidden_weights, {sizes.units, columns}),
                   buffer(input_bias, {columns}), buffer(hidden_bias, {columns})});
  }

  Buffer buffer(Operand operand, const Extents& shape) { return {operands[operand].data(), shape, dtype<T>}; }
  const T* weights() const { return reinterpret_cast<const T*>(packed.data()); }
  bool gives(const std::vector<T>& outputs) const {
    return agree(outputs, plain.outputs(exact), sizes.features + sizes.units);
  }

  /// Whether the `gradient` of an operand, or several rows that add up to it, has the right slope in some direction.
  bool has_gradient(Dice& dice, Operand operand, const std::vector<T>& gradient, const std::vector<T>& upstream) const {
    const Exact direction = dice.values<double>(std::ssize(exact[operand]));
    double slope = 0;
    for (std::size_t i = 0; i < gradient.size(); ++i) slope += gradient[i] * direction[i % direction.size()];
    const double expected = plain.slope(exact, operand, direction, {upstream.begin(), upstream.end()});
    // Each term has a few roundings of its type, or else the error of the differences, and they add up at random.
    const double error = std::max<double>(8 * std::numeric_limits<T>::epsilon(), 1e-8);
    return std::abs(slope - expected) <= error * std::sqrt(static_cast<double>(gradient.size() + upstream.size()));
  }
};

/// Memory that a kernel must write before it reads.
template <class T>
std::vector<T> unset(Index count) {
  return std::vector<T>(count, std::numeric_limits<T>::quiet_NaN());
}

template <class Cell, class T>
void check_both_passes(Dice& dice, const Sequences& given) {
  Problem<Cell, T> problem(dice, given);
  const Buffer lengths{problem.plain.lengths.data(), {given.examples}, dtype<int>};
  Sequences sizes = given;
  if (dice.flip()) {
    for (int& length : problem.plain.lengths) length = static_cast<int>(dice.size(sizes.steps + 1) - 1);
    sizes.lengths = &lengths;
  }
  const Threads threads = dice.threads();
  const Index state_size = sizes.examples * Cell::states * sizes.units;
  auto outputs = unset<T>(sizes.positions() * sizes.units);
  auto final_state = unset<T>(state_size);
  auto records = unset<T>(Cell::records * std::ssize(outputs));
  const RecurrenceForward<Cell, T> forward{sizes,
                                           problem.operands[problem.input].data(),
                                           problem.weights(),
                                           problem.operands[problem.initial].data(),
                                           outputs.data(),
                                           final_state.data(),
                                           records.data()};
  forward.run(unset<T>(forward.part_elements() * threads.parts()).data(), threads);
  BOOST_TEST(problem.gives(outputs));

  const auto upstream = dice.values<T>(std::ssize(outputs));
  const std::vector<T> d_final_state(state_size);
  auto d_projected = unset<T>(sizes.positions() * problem.columns);
  auto d_recalled = d_projected;
  auto& d_hidden = Cell::only_adds ? d_projected : d_recalled;
  auto d_initial = unset<T>(state_size);
  const RecurrenceBackward<Cell, T> backward{
      sizes,           records.data(),  upstream.data(), d_final_state.data(), d_projected.data(),
      d_hidden.data(), d_initial.data()};
  const Bytes transposed = pack_with(MatrixPacker<T, 0, true>::packer,
                                     {problem.buffer(problem.hidden_weights, {sizes.units, problem.columns})});
  backward.run({reinterpret_cast<const T*>(transposed.data()), problem.columns},
               unset<T>(backward.part_elements() * threads.parts()).data(), threads);
  BOOST_TEST(problem.has_gradient(dice, problem.input_bias, d_projected, upstream));
  BOOST_TEST(problem.has_gradient(dice, problem.hidden_bias, d_hidden, upstream));
  BOOST_TEST(problem.has_gradient(dice, problem.initial, d_initial, upstream));
}

template <class Cell, class T>
void check_random_sizes(Dice& dice) {
  for (int trial = 0; trial < 30; ++trial) {
    // In turn: more than one band, more steps than are projected at once, and deeper than one block.
    const int kind = trial % 3;
    check_both_passes<Cell, T>(dice, {.examples = dice.size(kind == 0 ? 110 : 3),
                                      .steps = dice.size(kind == 1 ? 30 : 4) - 1,
                                      .features = dice.size(kind == 2 ? 400 : 6) - 1,
                                      .units = trial % 5 == 0 ? 16 : dice.size(kind == 2 ? 100 : 20),
                                      .backwards = dice.flip(),
                                      .lengths = nullptr});
  }
}

template <class Cell, class T, Index Units>
void check_small(Dice& dice) {
  const Problem<Cell, T> problem(dice, {1, 5, 3, Units, false, nullptr});
  auto outputs = unset<T>(5 * Units);
  auto state = problem.operands[problem.initial];
  // In two calls, so that the second depends on the final state of the first.
  for (const Range steps : {Range{0, 2}, Range{2, 5}}) {
    const std::vector<T> initial = state;
    SmallRecurrence<Cell, T, Units>::run(problem.operands[problem.input].data() + 3 * steps.begin, steps.size(), 3,
                                         problem.weights(), initial.data(), outputs.data() + Units * steps.begin,
                                         state.data());
  }
  BOOST_TEST(problem.gives(outputs));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(recurrence, Dice)

BOOST_AUTO_TEST_CASE(both_passes_match_a_plain_loop) {
  check_random_sizes<LstmCell, float>(*this);
  check_random_sizes<GruCell, double>(*this);
}

BOOST_AUTO_TEST_CASE(one_stream_through_a_small_cell_matches_a_plain_loop) {
  check_small<GruCell, float, 35>(*this);
  check_small<LstmCell, double, 7>(*this);
}

BOOST_AUTO_TEST_SUITE_END()
