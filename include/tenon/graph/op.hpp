/// What an op in a graph tells about itself: enough to draw it or export it.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/graph/tensor.hpp>

namespace tenon {

struct Attribute {
  std::string name;
  std::vector<Index> values;
};

class Op {
 public:
  /// The op that makes `output`.
  explicit Op(const AnyTensor& output) : output_(output) {}

  int id() const { return output_.id(); }
  const std::string& type() const { return output_.node()->type; }
  const std::string& name() const { return output_.node()->name; }

  /// The scopes that were open when it was added, joined by `/`.
  const std::string& scope() const { return output_.node()->scope; }

  const AnyTensor& output() const { return output_; }

  // These two are templates so that a program that does not call them does not compile their containers.
  template <class = void>
  std::vector<AnyTensor> inputs() const {
    return std::vector<AnyTensor>(output_.node()->inputs.begin(), output_.node()->inputs.end());
  }

  template <class = void>
  std::vector<Attribute> attributes() const {
    struct Collector final : detail::AttributeSink {
      std::vector<Attribute> found;
      void add(std::string_view name, std::initializer_list<Index> values) override {
        if (found.empty() || found.back().name != name) found.push_back({std::string(name), {}});
        found.back().values.insert(found.back().values.end(), values);
      }
    } collector;
    const detail::Kernel& kernel = output_.node()->kernel;
    if (kernel.table().describe) kernel.table().describe(kernel.op(), collector);
    return collector.found;
  }

 private:
  AnyTensor output_;
};

}  // namespace tenon
