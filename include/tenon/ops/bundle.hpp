/// A node has one result, so an op with two lays them end to end. These ops take such a bundle apart.
#pragma once

#include <tenon/ops/apply.hpp>

namespace tenon::detail {

/// A bundle that is zero but for its head, or its tail.
struct BundleOf {
  static constexpr Traits traits{.name = "bundle_of"};
  bool is_tail = false;

  template <class T>
  void run(const Call& call) const {
    const Index own = call.shape(0).size();
    const Index others = call.result.shape.size() - own;
    copy_bytes(call.out<T>() + (is_tail ? others : 0), call.in<T>(0), own * Index{sizeof(T)});
    zero_bytes(call.out<T>() + (is_tail ? 0 : own), others * Index{sizeof(T)});
  }

  void describe(AttributeSink& sink) const { sink.add("is_tail", {is_tail}); }
};

/// The first elements, as many as the result has. In a plan it costs nothing.
struct BundleHead {
  static constexpr Traits traits{.name = "bundle_head", .is_view = true};

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(BundleOf{false}, at.dims(0), {at.upstream().node});
  }
};

/// The last elements, as many as the result has.
struct BundleTail {
  static constexpr Traits traits{.name = "bundle_tail"};

  template <class T>
  void run(const Call& call) const {
    const Index skipped = call.shape(0).size() - call.result.shape.size();
    copy_bytes(call.out<T>(), call.in<T>(0) + skipped, call.result.bytes());
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(BundleOf{true}, at.dims(0), {at.upstream().node});
  }
};

/// The `Part` of a bundle, which has the shape `S`.
template <class Part, class S, Symbolic Bundle>
auto unbundle(const Bundle& bundle) {
  using T = dtype_of<Bundle>;
  return typename S::template Typed<Tensor, T>(emit<T>(Part{}, S::dims, {bundle.node()}).node);
}

template <class Part, class S, Contiguous Bundle>
auto unbundle(const Bundle& bundle, const Extents& extents) {
  using T = dtype_of<Bundle>;
  typename S::template Typed<Array, T> part(Unset{}, extents);
  const Buffer inputs[]{buffer_of(bundle)};
  run_now(Kernel(Primitive<Part, T>::table, Part{}), inputs, {part.data(), extents, dtype<T>});
  return part;
}

}  // namespace tenon::detail
