/// `std::make_shared`, without the GNU unique symbol of libstdc++'s, which keeps a plug-in loaded after `dlclose`.
#pragma once

#include <memory>
#include <utility>

namespace tenon::detail {

template <class T, class... Arguments>
std::shared_ptr<T> make_shared_object(Arguments&&... arguments) {
  return std::shared_ptr<T>(new T(std::forward<Arguments>(arguments)...));  // NOLINT(modernize-make-shared)
}

}  // namespace tenon::detail
