// Every top-level header after the macros of Qt and <windows.h>, which must still be defined afterwards.
#define slots
#define signals public
#define emit
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

#include <tenon/federated.hpp>
#include <tenon/fit.hpp>
#include <tenon/io.hpp>
#include <tenon/mdspan.hpp>

#if !defined(slots) || !defined(signals) || !defined(emit) || min(1, 2) != 1 || max(1, 2) != 2
#error "a macro of the host program was not restored"
#endif

using namespace tenon;

/// Also trains, saves and loads, so that this one program covers another standard library.
int main(int, char** arguments) try {
  const auto x = input<float, batch, 1>("x");
  const auto y = target<float, batch, 1>("y");
  const auto loss = mean_squared_error(x | dense<1>("fc"), y);
  const auto data = dataset(Array<float, 2, 1>{{0}, {1}}, Array<float, 2, 1>{{1}, {3}}).batch(2);
  fit(inputs(x, y), loss, minimize(loss, SGD{.learning_rate = 0.5}), data, {.epochs = 100, .log = nullptr});
  save(arguments[1]);
  const auto weights = get_variable<float, 1, 1>("fc/W");
  set_value(weights, full<1, 1>(0.0F));
  load(arguments[1]);
  return std::format("{:.2f}", get_value(weights)) == "[[2.00]]" ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
