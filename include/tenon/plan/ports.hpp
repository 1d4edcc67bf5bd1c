/// How typed arguments meet an untyped plan.
#pragma once

#include <tuple>
#include <type_traits>
#include <vector>

#include <tenon/array/view.hpp>
#include <tenon/graph/composite.hpp>
#include <tenon/graph/runtime.hpp>
#include <tenon/nested/structure.hpp>
#include <tenon/nested/zip.hpp>
#include <tenon/plan/plan.hpp>

namespace tenon::detail {

/// Stands in a function's signature for one tensor, without holding its graph.
template <class T, class S>
struct Port {
  using value_type = T;
  using shape_type = S;
  int index = 0;
};

/// The same for a composite tensor, whose parts have consecutive indices.
template <class Value>
struct CompositePort {
  int first = 0;
};

/// Lists each tensor's node, and leaves a port in its place.
struct PortMaker {
  std::vector<Node*>& nodes;

  template <Symbolic X>
  Port<dtype_of<X>, shape_of<X>> operator()(const X& tensor) const {
    return {list(tensor)};
  }

  template <Composite X>
  CompositePort<typename X::Value> operator()(const X& tensor) const {
    for (const AnyTensor& part : tensor.parts) list(part);
    return {static_cast<int>(nodes.size() - tensor.parts.size())};
  }

  [[gnu::cold, gnu::noinline]] int list(const AnyTensor& tensor) const {
    nodes.push_back(tensor.node());
    return static_cast<int>(nodes.size()) - 1;
  }
};

template <class Structure>
using PortsOf = decltype(map_structure(std::declval<PortMaker>(), std::declval<const Structure&>()));

/// An argument as something whose memory a plan can read: expressions are evaluated, and a number is a scalar.
template <class Ports, class X>
decltype(auto) as_argument(const X& x) {
  if constexpr (Concrete<X>) {
    return contiguous(x);
  } else if constexpr (Number<X> && requires { typename Ports::shape_type; }) {
    return Array<dtype_of<Ports>>(x);
  } else {
    return x;
  }
}

template <class T, class S, class X>
constexpr auto check_argument() {
  if constexpr (Contiguous<X>) {
    return check_fit<"call", X, T, S, may_match>();
  } else {
    return make_compile_error<Diagnostic("call", "an argument must be an Array or a View", S::dims)>();
  }
}

struct BindInput {
  Plan& plan;

  template <class T, class S, class X>
  auto operator()(Port<T, S> port, const X& x, const Path&) const {
    using Check = decltype(check_argument<T, S, X>());
    if constexpr (!Poisoned<Check>) {
      plan.set_data(port.index, x.data());
      for (int axis = 0; axis < S::rank; ++axis) plan.set_size(port.index, axis, x.extent(axis));
    }
    return Check{};
  }

  template <class Value, class X>
  auto operator()(CompositePort<Value> port, const X& x, const Path&) const {
    using Check = decltype(Value::template check_given<"call", X>());
    if constexpr (!Poisoned<Check>) {
      for (int i = 0; i < Value::part_count; ++i) {
        const Buffer part = x.part(i);
        plan.set_data(port.first + i, part.data);
        for (int axis = 0; axis < part.shape.rank; ++axis) plan.set_size(port.first + i, axis, part.shape[axis]);
      }
    }
    return Check{};
  }
};

struct CheckOutput {
  const Plan& plan;

  template <class Value, class X>
  auto operator()(CompositePort<Value>, X&, const Path&) const {
    return make_compile_error<Diagnostic("run", "cannot write a sparse or string output; call the function"), X>();
  }

  template <class T, class S, class X>
  auto operator()(Port<T, S> port, X& x, const Path&) const {
    using Check = decltype(check_argument<T, S, std::remove_const_t<X>>());
    if constexpr (Poisoned<Check>) {
      return Check{};
    } else if constexpr (std::is_const_v<std::remove_pointer_t<decltype(x.data())>>) {
      return make_compile_error<Diagnostic("call", "an output must be writable", S::dims)>();
    } else {
      const Extents& shape = plan.output(port.index).shape;
      bool fits = true;
      for (int axis = 0; axis < S::rank; ++axis) fits = fits && x.extent(axis) == shape.sizes[axis];
      if (!fits) refuse(port.index, S::dims, x.extents());
      return Ok{};
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(int index, const Dims& dims, const Extents& given) const {
    fail({"call: shapes differ: output ", index, " is ", dims, ", here ", plan.output(index).shape, ", but is given ",
          given});
  }
};

struct WriteOutput {
  const Plan& plan;

  template <class T, class S, class X>
  Ok operator()(Port<T, S> port, X& x, const Path&) const {
    copy_bytes(x.data(), plan.output(port.index).data, x.size() * Index{sizeof(T)});
    return {};
  }
};

struct ReturnOutput {
  const Plan& plan;

  template <class T, class S>
  auto operator()(Port<T, S> port) const {
    return copy_out<typename S::template Typed<Array, T>>(plan.output(port.index));
  }

  template <class Value>
  Value operator()(CompositePort<Value> port) const {
    return copy_parts<Value>([&](int i) { return plan.output(port.first + i); });
  }
};

}  // namespace tenon::detail
