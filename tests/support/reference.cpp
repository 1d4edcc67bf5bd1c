#include <fstream>
#include <sstream>

#include "reference.hpp"

namespace support {

using namespace tenon;
using namespace tenon::detail;

namespace {

Storage storage_of(Dtype type, const Extents& shape, const std::vector<double>& values) {
  Storage storage;
  storage.dtype = type;
  const Buffer buffer = storage.resize(shape);
  for (Index i = 0; i < shape.size(); ++i) store_number(buffer, i, values.at(i));
  return storage;
}

std::vector<double> numbers_in(const Buffer& buffer) {
  return with_element_type(buffer.dtype, [&]<class T>(T) {
    return std::vector<double>(buffer.as<T>(), buffer.as<T>() + buffer.shape.size());
  });
}

Node& node_named(const Graph& graph, const std::string& name) {
  Node* node = graph.data().named(name);
  if (!node) fail({"the reference needs a placeholder or a variable called ", name});
  return *node;
}

}  // namespace

ReferenceCase::ReferenceCase(const std::string& file, const std::string& name) {
  std::ifstream stream(TENON_REFERENCE_FOLDER "/" + file + ".txt");
  std::string text;
  while (std::getline(stream, text) && text != "case " + name) {
  }
  while (std::getline(stream, text) && !text.starts_with("case ")) {
    std::istringstream words(text);
    Line line;
    words >> line.kind >> line.name;
    for (std::string word; words >> word && word != ":";) line.shape.push_back(std::stol(word));
    for (std::string word; words >> word;) line.values.push_back(std::stod(word));
    lines_.push_back(line);
  }
  if (lines_.empty()) fail({"there is no case ", name, " in ", file});
}

std::vector<AnyTensor> ReferenceCase::differentiated() const {
  std::vector<AnyTensor> targets;
  for (const Line& line : lines_) {
    if (line.kind == "gradient") targets.emplace_back(&node_named(graph, line.name));
  }
  return targets;
}

AnyTensor ReferenceCase::weights_for(const AnyTensor& y) const {
  const auto output =
      std::find_if(lines_.begin(), lines_.end(), [](const Line& line) { return line.kind == "output"; });
  std::vector<double> weights(output->values.size());
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = std::cos(0.7 * static_cast<double>(i) + 0.3);
  return AnyTensor(graph.data().add_constant(y.dims(), storage_of(y.dtype(), output->shape, weights).buffer()));
}

boost::test_tools::assertion_result ReferenceCase::compare(const AnyTensor& y, const std::vector<AnyTensor>& gradients,
                                                           double tolerance) {
  std::vector<Node*> inputs;
  std::vector<Storage> fed;
  for (const Line& line : lines_) {
    if (line.kind != "input" && line.kind != "variable") continue;
    Node& node = node_named(graph, line.name);
    Storage value = storage_of(node.dtype, line.shape, line.values);
    require_fit("reference", node, value.buffer());
    if (line.kind == "variable") {
      node.storage->store(value.buffer());
    } else {
      inputs.push_back(&node);
      fed.push_back(std::move(value));
    }
  }
  std::vector<Node*> outputs{y.node()};
  for (const AnyTensor& gradient : gradients) outputs.push_back(gradient.node());

  Plan plan(build_program(inputs, outputs, update.writes(), mode, 0));
  for (int i = 0; i < std::ssize(fed); ++i) {
    plan.set_data(i, fed[i].bytes.data());
    for (int axis = 0; axis < fed[i].shape.rank; ++axis) plan.set_size(i, axis, fed[i].shape[axis]);
  }
  plan.bind();
  for (int call = 0; call < calls; ++call) plan.run();

  int next_output = 0;
  boost::test_tools::assertion_result result(false);
  for (const Line& line : lines_) {
    if (line.kind == "input" || line.kind == "variable") continue;
    const Buffer actual =
        line.kind == "after" ? node_named(graph, line.name).storage->read() : plan.output(next_output++);
    if (actual.shape != line.shape) fail({line.kind, " ", line.name, " is ", actual.shape, ", not ", line.shape});
    result = close(numbers_in(actual), line.values, tolerance);
    if (result) continue;
    result.message() << " (in " << line.kind << " " << line.name << ")";
    break;
  }
  return result;
}

}  // namespace support
