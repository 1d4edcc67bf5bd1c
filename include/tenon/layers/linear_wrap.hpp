/// `LinearWrap(x).conv2d<8, 3>("conv").relu().apply(f)()`: a chain in member form.
///
/// Each step is `x | layer` and returns a new wrapper, so chains can branch. A wrapper is also the tensor it holds.
#pragma once

#include <cstdio>
#include <string_view>
#include <utility>

#include <tenon/layers/attention.hpp>
#include <tenon/layers/convolution.hpp>
#include <tenon/layers/convolution_transpose.hpp>
#include <tenon/layers/dense.hpp>
#include <tenon/layers/embedding.hpp>
#include <tenon/layers/norms.hpp>
#include <tenon/layers/prelu.hpp>
#include <tenon/layers/recurrent.hpp>
#include <tenon/ops/activations.hpp>
#include <tenon/ops/cast.hpp>
#include <tenon/ops/concat.hpp>
#include <tenon/ops/derived.hpp>
#include <tenon/ops/dropout.hpp>
#include <tenon/ops/gather.hpp>
#include <tenon/ops/logic.hpp>
#include <tenon/ops/logsumexp.hpp>
#include <tenon/ops/norm.hpp>
#include <tenon/ops/pad.hpp>
#include <tenon/ops/pick.hpp>
#include <tenon/ops/pooling.hpp>
#include <tenon/ops/reductions.hpp>
#include <tenon/ops/repeat.hpp>
#include <tenon/ops/rounding.hpp>
#include <tenon/ops/slice.hpp>
#include <tenon/ops/softmax.hpp>
#include <tenon/ops/split.hpp>
#include <tenon/ops/transpose.hpp>
#include <tenon/ops/trigonometry.hpp>
#include <tenon/ops/upsample.hpp>

namespace tenon {
namespace detail {

struct Unregistered {};

}  // namespace detail

/// Specialise it, outside any namespace, with a function that returns a layer:
/// `template <> inline constexpr auto tenon::registered_layer<"Gain"> = gain;`
template <Text Name>
inline constexpr auto registered_layer = detail::Unregistered{};

// A macro, because a member cannot be generated from the name of a function template in any other way.
#define TENON_STEP(function)                                           \
  template <class... Argument>                                         \
  auto function(const Argument&... arguments) const {                  \
    return wrap(detail::checked(then(tenon::function(arguments...)))); \
  }

#define TENON_SHAPED_STEP(function)                                               \
  template <auto... Option, class... Argument>                                    \
  auto function(const Argument&... arguments) const {                             \
    return wrap(detail::checked(then(tenon::function<Option...>(arguments...)))); \
  }

#define TENON_NAMED_LAYER(function)                                                           \
  template <auto... Option, Operand First, Operand... More>                                   \
  auto function(std::string_view name, const First& first, const More&... more) const {       \
    return wrap(detail::checked(then(tenon::function<Option...>(name, first, more...))));     \
  }                                                                                           \
  template <auto... Option>                                                                   \
  auto function(std::string_view name, const Options& options = detail::no_options()) const { \
    return wrap(detail::checked(then(tenon::function<Option...>(name, options))));            \
  }                                                                                           \
  template <auto... Option>                                                                   \
  auto function() const {                                                                     \
    return wrap(detail::checked(detail::unnamed<#function, Option...>()));                    \
  }

template <class X>
class LinearWrap : public X {
 public:
  explicit LinearWrap(const X& x) : X(x) {}

  X tensor() const { return *this; }
  X operator()() const { return *this; }

  /// Wraps `f(tensor, arguments...)`.
  template <class F, class... Argument>
  auto apply(const F& f, Argument&&... arguments) const {
    if constexpr (sizeof...(Argument) == 0 || Poisoned<X>) {
      return wrap(detail::checked(then(f)));
    } else if constexpr (detail::Joinable<F> && !detail::LayerOrChain<F>) {
      return wrap(f(tensor(), std::forward<Argument>(arguments)...));
    } else {
      return wrap(detail::checked(detail::not_a_step<X>()));
    }
  }

  /// Wraps `f(first, tensor, rest...)`, for a function that takes a scope's name first.
  template <class F, class First, class... Rest>
  auto apply2(const F& f, First&& first, Rest&&... others) const {
    if constexpr (Poisoned<X>) {
      return *this;
    } else {
      return wrap(f(std::forward<First>(first), tensor(), std::forward<Rest>(others)...));
    }
  }

  template <class F>
  auto apply2(const F&) const {
    constexpr auto error =
        detail::make_compile_error<detail::Diagnostic("apply2", "needs the argument that goes before the tensor"), F>();
    return wrap(detail::checked(error));
  }

  /// Applies the layer that `registered_layer<Name>(arguments...)` returns.
  template <Text Name, class... Argument>
  auto call(Argument&&... arguments) const {
    if constexpr (std::same_as<decltype(registered_layer<Name>), const detail::Unregistered>) {
      constexpr auto error = detail::make_compile_error<detail::Diagnostic(
          "call", "no layer is registered under this name", Name.view())>();
      return wrap(detail::checked(error));
    } else {
      return wrap(detail::checked(then(registered_layer<Name>(std::forward<Argument>(arguments)...))));
    }
  }

  /// Prints the name, the shape and the dtype, and evaluates nothing.
  LinearWrap print_tensor() const {
    if constexpr (Symbolic<X>) {
      std::puts(detail::join({this->name(), " ", shape_of<X>::dims, " ", dtype<dtype_of<X>>}).c_str());
    } else if constexpr (Concrete<X>) {
      std::puts(detail::join({"array ", this->extents(), " ", dtype<dtype_of<X>>}).c_str());
    }
    return *this;
  }

  template <Element T>
  auto cast() const {
    return wrap(detail::checked(then(tenon::cast<T>())));
  }

  /// A tuple of tensors, which ends the chain.
  template <int Axis, Index... Size>
  auto split() const {
    return tenon::split<Axis, Size...>(tensor());
  }

  auto zeros_like() const { return wrap(tenon::zeros_like(tensor())); }
  auto ones_like() const { return wrap(tenon::ones_like(tensor())); }

  TENON_NAMED_LAYER(dense)
  TENON_NAMED_LAYER(conv1d)
  TENON_NAMED_LAYER(conv2d)
  TENON_NAMED_LAYER(conv1d_transpose)
  TENON_NAMED_LAYER(conv2d_transpose)
  TENON_NAMED_LAYER(batch_norm)
  TENON_NAMED_LAYER(layer_norm)
  TENON_NAMED_LAYER(rms_norm)
  TENON_NAMED_LAYER(group_norm)
  TENON_NAMED_LAYER(embedding)
  TENON_NAMED_LAYER(prelu)
  TENON_NAMED_LAYER(lstm)
  TENON_NAMED_LAYER(gru)
  TENON_NAMED_LAYER(self_attention)

  TENON_SHAPED_STEP(reshape)
  TENON_SHAPED_STEP(expand_dims)
  TENON_SHAPED_STEP(squeeze)
  TENON_SHAPED_STEP(ensure_shape)
  TENON_SHAPED_STEP(transpose)
  TENON_SHAPED_STEP(sum)
  TENON_SHAPED_STEP(mean)
  TENON_SHAPED_STEP(max)
  TENON_SHAPED_STEP(min)
  TENON_SHAPED_STEP(argmax)
  TENON_SHAPED_STEP(argmin)
  TENON_SHAPED_STEP(all)
  TENON_SHAPED_STEP(any)
  TENON_SHAPED_STEP(max_pool)
  TENON_SHAPED_STEP(avg_pool)
  TENON_SHAPED_STEP(upsample)
  TENON_SHAPED_STEP(softmax)
  TENON_SHAPED_STEP(log_softmax)
  TENON_SHAPED_STEP(logsumexp)
  TENON_SHAPED_STEP(norm)
  TENON_SHAPED_STEP(slice)
  TENON_SHAPED_STEP(slice_at)
  TENON_SHAPED_STEP(concat)
  TENON_SHAPED_STEP(stack)
  TENON_SHAPED_STEP(pad)
  TENON_SHAPED_STEP(tile)
  TENON_SHAPED_STEP(broadcast_to)
  TENON_SHAPED_STEP(gather)
  TENON_SHAPED_STEP(scatter_add)
  TENON_SHAPED_STEP(one_hot)

  TENON_STEP(add)
  TENON_STEP(subtract)
  TENON_STEP(multiply)
  TENON_STEP(divide)
  TENON_STEP(negate)
  TENON_STEP(sign)
  TENON_STEP(abs)
  TENON_STEP(square)
  TENON_STEP(reciprocal)
  TENON_STEP(sqrt)
  TENON_STEP(rsqrt)
  TENON_STEP(exp)
  TENON_STEP(expm1)
  TENON_STEP(log)
  TENON_STEP(log1p)
  TENON_STEP(sin)
  TENON_STEP(cos)
  TENON_STEP(tan)
  TENON_STEP(atan)
  TENON_STEP(erf)
  TENON_STEP(floor)
  TENON_STEP(ceil)
  TENON_STEP(round)
  TENON_STEP(pow)
  TENON_STEP(maximum)
  TENON_STEP(minimum)
  TENON_STEP(clip)
  TENON_STEP(relu)
  TENON_STEP(tanh)
  TENON_STEP(sigmoid)
  TENON_STEP(gelu)
  TENON_STEP(silu)
  TENON_STEP(softplus)
  TENON_STEP(leaky_relu)
  TENON_STEP(elu)
  TENON_STEP(flatten)
  TENON_STEP(stop_gradient)
  TENON_STEP(matmul)
  TENON_STEP(global_avg_pool)
  TENON_STEP(global_max_pool)
  TENON_STEP(pick)
  TENON_STEP(dropout)
  TENON_STEP(last_step)
  TENON_STEP(less)
  TENON_STEP(less_equal)
  TENON_STEP(greater)
  TENON_STEP(greater_equal)
  TENON_STEP(equal)
  TENON_STEP(not_equal)
  TENON_STEP(logical_and)
  TENON_STEP(logical_or)
  TENON_STEP(logical_not)
  TENON_STEP(is_finite)
  TENON_STEP(where)

 private:
  /// Leaves a fault for the member that the user called to report, which keeps the error short.
  template <class F>
  auto then(const F& f) const {
    return tenon::operator| <false>(tensor(), f);
  }

  template <class Next>
  static auto wrap(const Next& next) {
    if constexpr (Operand<Next>) {
      return LinearWrap<Next>(next);
    } else {
      constexpr auto error =
          detail::make_compile_error<detail::Diagnostic("chain", "not a step: it must return a tensor"), Next>();
      return LinearWrap<Poison>(detail::checked(error));
    }
  }
};

#undef TENON_STEP
#undef TENON_SHAPED_STEP
#undef TENON_NAMED_LAYER

}  // namespace tenon
