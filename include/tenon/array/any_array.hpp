/// `AnyArray`: values whose dtype and shape are known only at run time, as files and untyped variables hold them.
#pragma once

#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tenon/array/array.hpp>
#include <tenon/array/encoding.hpp>
#include <tenon/array/print.hpp>
#include <tenon/core/sizes.hpp>
#include <tenon/nested/ordered_dict.hpp>

namespace tenon {

/// Immutable, so copies share their elements.
class AnyArray {
 public:
  /// Copies an array or a view, or evaluates an expression.
  template <Concrete X>
  AnyArray(const X& values) : extents_(values.extents()), dtype_(tenon::dtype<dtype_of<X>>), origin_("as") {
    if constexpr (Contiguous<X>) {
      allocate_elements();
      detail::copy_bytes(elements_.get(), values.data(), buffer().bytes());
    } else {
      const auto evaluated = detail::make_shared_object<detail::ArrayFor<X>>(values);
      elements_ = {evaluated, detail::buffer_of(*evaluated).data};
    }
  }

  /// For readers, which then write every element. `origin` is the prefix of its error messages.
  AnyArray(detail::Unset, const Extents& extents, std::expected<Dtype, std::string> type, std::string_view origin)
      : extents_(extents), dtype_(std::move(type)), origin_(origin) {
    if (is_supported()) allocate_elements();
  }

  const Extents& extents() const { return extents_; }

  /// False for a member of an `.npz` file that holds text, objects or another unsupported dtype. Then `dtype` and
  /// `as` throw, as does writing it.
  bool is_supported() const { return dtype_.has_value(); }

  /// 16-bit floats have been widened to `float`.
  Dtype dtype() const {
    if (!is_supported()) detail::fail({origin_, ": ", dtype_.error()});
    return *dtype_;
  }

  /// A typed copy. Floats convert to floats and integers to integers; any other dtype or shape is an error.
  template <Element T, auto... D>
  auto as() const {
    require_convertible(tenon::dtype<T>, Shape<D...>::dims);
    typename Shape<D...>::template Typed<Array, T> result(detail::Unset{}, extents_);
    if (!detail::convert(buffer().as<std::byte>(), {dtype()}, {result.data(), extents_, tenon::dtype<T>}))
      detail::fail({origin_, ": a value does not fit ", tenon::dtype<T>});
    return result;
  }

  /// Prints as an `Array` does.
  template <class Char>
  friend std::basic_ostream<Char>& operator<<(std::basic_ostream<Char>& stream, const AnyArray& array) {
    detail::with_element_type(array.dtype(),
                              [&]<class T>(T) { detail::print_array(stream, array.extents_, array.buffer().as<T>()); });
    return stream;
  }

  detail::Buffer buffer() const { return {elements_.get(), extents_, dtype()}; }

 private:
  void allocate_elements() {
    const auto bytes = detail::make_shared_object<detail::Bytes>(extents_.size() * dtype().bytes);
    elements_ = {bytes, bytes->data()};
  }

  void require_convertible(Dtype type, const Dims& dims) const {
    if (!detail::Encoding{dtype()}.converts_to(type))
      detail::fail({origin_, ": dtypes differ: the array is ", dtype(), ", not ", type});
    detail::Sizes(origin_).match(dims, extents_, "the array");
  }

  Extents extents_;
  std::expected<Dtype, std::string> dtype_;
  std::shared_ptr<void> elements_;
  std::string origin_;
};

using NamedArrays = OrderedDict<AnyArray>;

}  // namespace tenon
