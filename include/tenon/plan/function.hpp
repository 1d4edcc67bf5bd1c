/// A compiled function: a flat list of steps over one arena. It outlives its graph.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include <tenon/plan/function_base.hpp>
#include <tenon/plan/ports.hpp>

namespace tenon {

/// Each of a function's inputs and outputs is a tensor, or a nested structure of tensors.
template <class... Structures>
struct Inputs {
  boost::hana::basic_tuple<Structures...> tensors;
};

template <class... Structures>
struct Outputs {
  boost::hana::basic_tuple<Structures...> tensors;
};

namespace detail {

inline void no_check() {}

}  // namespace detail

template <class In, class Out>
class Function;

/// For a class member: `Function<Inputs<Tensor<float, batch, 16>>, Outputs<Tensor<float, batch, 4>>> policy;`
template <class... In, class... Out>
class Function<Inputs<In...>, Outputs<Out...>> : public detail::FunctionBase {
 public:
  Function() = default;

  [[gnu::cold]] Function(const Inputs<In...>& in, const Outputs<Out...>& out, std::span<detail::Node* const> updates,
                         std::optional<Mode> mode, int threads) {
    std::vector<detail::Node*> inputs;
    std::vector<detail::Node*> outputs;
    make_ports(input_ports_, in.tensors, {inputs}, std::index_sequence_for<In...>{});
    make_ports(output_ports_, out.tensors, {outputs}, std::index_sequence_for<Out...>{});
    adopt(detail::build_program(inputs, outputs, updates, mode, threads));
  }

  /// Returns nothing, the one output, or a tuple of several.
  template <class... X>
  auto operator()(const X&... inputs) {
    if constexpr (sizeof...(X) != sizeof...(In)) {
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "call", "needs one argument for each input", "got", Index{sizeof...(X)}, "expected", Index{sizeof...(In)})>();
      return detail::checked(error);
    } else {
      using Check = decltype(execute(std::index_sequence_for<In...>{}, detail::no_check,
                                     detail::as_argument<detail::PortsOf<In>>(inputs)...));
      if constexpr (Poisoned<Check>) {
        return detail::checked(Check{});
      } else {
        const auto lock = plan().lock();
        execute(std::index_sequence_for<In...>{}, detail::no_check,
                detail::as_argument<detail::PortsOf<In>>(inputs)...);
        return results(std::index_sequence_for<Out...>{});
      }
    }
  }

  /// Takes the inputs, then writable arrays or views of the outputs' exact shapes. Outputs may overlap inputs.
  template <class... X>
  void run(X&&... arguments) {
    constexpr std::size_t needed = sizeof...(In) + sizeof...(Out);
    if constexpr (sizeof...(X) != needed) {
      constexpr auto error =
          detail::make_compile_error<detail::Diagnostic("run", "needs one argument for each input, then each output",
                                                        "got", Index{sizeof...(X)}, "expected", Index{needed})>();
      detail::checked(error);
    } else {
      detail::checked(run_with(std::tuple<X&...>(arguments...), std::index_sequence_for<In...>{},
                               std::index_sequence_for<Out...>{}));
    }
  }

  /// A copy with private weights, already packed: for an audio thread, or an actor beside a learner.
  Function snapshot() const {
    Function copy = *this;
    copy.take_private_weights();
    return copy;
  }

  /// For `input_signatures` and `output_signatures`.
  const auto& input_ports() const { return input_ports_; }
  const auto& output_ports() const { return output_ports_; }

 private:
  template <class Ports, class Tensors, std::size_t... I>
  static void make_ports([[maybe_unused]] Ports& ports, [[maybe_unused]] const Tensors& tensors,
                         [[maybe_unused]] detail::PortMaker maker, std::index_sequence<I...>) {
    ((boost::hana::at_c<I>(ports) = map_structure(maker, boost::hana::at_c<I>(tensors))), ...);
  }

  /// Every check, `check_outputs` last, comes before any kernel.
  template <std::size_t... I, class CheckOutputs, class... X>
  auto execute(std::index_sequence<I...>, const CheckOutputs& check_outputs, const X&... inputs) {
    detail::Plan& bound = plan();
    const auto result = detail::find_first_error(detail::zip<"call", detail::ExtraKeys::ignored>(
        boost::hana::at_c<I>(input_ports_), inputs, detail::BindInput{bound})...);
    bound.bind();
    check_outputs();
    bound.run();
    return result;
  }

  template <class Arguments, std::size_t... I, std::size_t... O>
  auto run_with(const Arguments& arguments, std::index_sequence<I...> inputs, std::index_sequence<O...>) {
    const auto zip_outputs = [&]([[maybe_unused]] const auto& visit) {
      return detail::find_first_error(
          detail::zip<"call">(boost::hana::at_c<O>(output_ports_), std::get<sizeof...(I) + O>(arguments), visit)...);
    };
    const auto check_outputs = [&] { return zip_outputs(detail::CheckOutput{plan()}); };
    if constexpr (Poisoned<decltype(check_outputs())>) {
      return check_outputs();
    } else {
      const auto lock = plan().lock();
      const auto result =
          execute(inputs, check_outputs, detail::as_argument<detail::PortsOf<In>>(std::get<I>(arguments))...);
      zip_outputs(detail::WriteOutput{plan()});
      return result;
    }
  }

  template <std::size_t... O>
  auto results(std::index_sequence<O...>) const {
    if constexpr (sizeof...(O) == 1) {
      return map_structure(detail::ReturnOutput{plan()}, boost::hana::at_c<0>(output_ports_));
    } else if constexpr (sizeof...(O) > 1) {
      return std::make_tuple(map_structure(detail::ReturnOutput{plan()}, boost::hana::at_c<O>(output_ports_))...);
    }
  }

  boost::hana::basic_tuple<detail::PortsOf<In>...> input_ports_;
  boost::hana::basic_tuple<detail::PortsOf<Out>...> output_ports_;
};

}  // namespace tenon
