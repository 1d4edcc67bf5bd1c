/// Parses the names of optimizer state: `<variable>/<optimizer>/<field>`, such as `fc/W/Adam_1/m`.
#pragma once

#include <optional>
#include <string_view>

namespace tenon::detail {

struct OptimizerStateName {
  std::string_view owner;
  std::string_view optimizer;  ///< with its numeric suffix
  std::string_view field;

  bool is_step() const { return field == "step"; }    ///< one for each optimizer, for the schedule
  bool is_count() const { return field == "count"; }  ///< one for each variable, for bias correction
};

inline std::optional<OptimizerStateName> parse_optimizer_state_name(std::string_view name) {
  constexpr std::size_t npos = std::string_view::npos;
  const std::size_t field_slash = name.rfind('/');
  const std::size_t optimizer_slash = field_slash == npos ? npos : name.substr(0, field_slash).rfind('/');
  if (optimizer_slash == npos) return std::nullopt;
  const std::string_view optimizer = name.substr(optimizer_slash + 1, field_slash - optimizer_slash - 1);
  const std::string_view kind = optimizer.substr(0, optimizer.find('_'));
  if (kind != "Adam" && kind != "SGD" && kind != "RMSprop") return std::nullopt;
  if (optimizer.find_first_not_of("0123456789", kind.size() + 1) != npos) return std::nullopt;
  return OptimizerStateName{name.substr(0, optimizer_slash), optimizer, name.substr(field_slash + 1)};
}

}  // namespace tenon::detail
