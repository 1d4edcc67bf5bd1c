/// An ONNX model as plain structs, and its protobuf encoding. Field numbers are those of `onnx.proto`.
#pragma once

#include <cstdint>
#include <memory>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <variant>
#include <vector>

#include <tenon/core/bytes.hpp>
#include <tenon/kernels/call.hpp>

namespace tenon::detail::onnx {

/// The oldest operator set with `LayerNormalization` in which all reductions take their axes alike.
inline constexpr int opset = 18;
inline constexpr int ir_version = 8;

/// Of a value in the ONNX graph. An empty one leaves an optional input out.
using Name = std::string;
using Integers = std::vector<Index>;

struct Setting {
  std::string name;
  std::variant<Index, float, std::string, Integers> value;
};

using Settings = std::vector<Setting>;

struct Operation {
  std::string type;
  std::vector<Name> inputs;
  std::vector<Name> outputs;
  Settings settings;
};

struct Initializer {
  Name name;
  Buffer values;
  std::shared_ptr<const Bytes> owner;  ///< null where the values are a variable's own
};

struct Port {
  Name name;
  Dtype dtype;
  Dims dims;
};

struct Model {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Operation> operations;  ///< each after those it reads
  std::vector<Initializer> initializers;
};

/// `TensorProto.DataType`
inline Index type_code(Dtype type) {
  constexpr Dtype in_order[]{dtype<float>,        dtype<std::uint8_t>, dtype<std::int8_t>, dtype<std::uint16_t>,
                             dtype<std::int16_t>, dtype<std::int32_t>, dtype<std::int64_t>};
  for (Index i = 0; i < std::ssize(in_order); ++i) {
    if (in_order[i] == type) return i + 1;
  }
  if (type == dtype<bool>) return 9;
  if (type == dtype<double>) return 11;
  return type == dtype<std::uint32_t> ? 12 : 13;
}

using Message = protozero::pbf_writer;

inline void encode(Message message, const Setting& setting) {
  enum Field { name = 1, real = 2, integer = 3, text = 4, integers = 8, type = 20 };
  enum Type { is_real = 1, is_integer = 2, is_text = 3, is_integers = 7 };
  message.add_string(name, setting.name);
  if (const auto* number = std::get_if<Index>(&setting.value)) {
    message.add_int64(integer, *number);
    message.add_enum(type, is_integer);
  } else if (const auto* fraction = std::get_if<float>(&setting.value)) {
    message.add_float(real, *fraction);
    message.add_enum(type, is_real);
  } else if (const auto* word = std::get_if<std::string>(&setting.value)) {
    message.add_string(text, *word);
    message.add_enum(type, is_text);
  } else {
    for (const Index item : std::get<Integers>(setting.value)) message.add_int64(integers, item);
    message.add_enum(type, is_integers);
  }
}

inline void encode(Message message, const Operation& operation) {
  enum Field { input = 1, output = 2, name = 3, op_type = 4, attribute = 5 };
  for (const Name& value : operation.inputs) message.add_string(input, value);
  for (const Name& value : operation.outputs) message.add_string(output, value);
  message.add_string(name, operation.outputs.front());
  message.add_string(op_type, operation.type);
  for (const Setting& setting : operation.settings) encode(Message(message, attribute), setting);
}

inline void encode(Message message, const Initializer& initializer) {
  enum Field { dims = 1, data_type = 2, name = 8, raw_data = 9 };
  const Buffer& values = initializer.values;
  for (const Index size : values.shape) message.add_int64(dims, size);
  message.add_int64(data_type, type_code(values.dtype));
  message.add_string(name, initializer.name);
  message.add_bytes(raw_data, values.as<const char>(), values.bytes());
}

inline void encode(Message message, const Port& port) {
  enum Field { name = 1, type = 2, tensor_type = 1, elem_type = 1, shape = 2, dim = 1, dim_value = 1, dim_param = 2 };
  // Encoded apart, because protozero drops an empty submessage, and a scalar's shape must be there.
  std::string sizes;
  Message list(sizes);
  for (const Dim& size : port.dims) {
    Message item(list, dim);
    if (size.is_static()) {
      item.add_int64(dim_value, size.size);
    } else {
      item.add_string(dim_param, std::string(size.name()));
    }
  }
  message.add_string(name, port.name);
  Message kind(message, type);
  Message tensor(kind, tensor_type);
  tensor.add_int64(elem_type, type_code(port.dtype));
  tensor.add_message(shape, sizes);
}

inline void encode(Message message, const Model& model) {
  enum Field { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
  for (const Operation& operation : model.operations) encode(Message(message, node), operation);
  message.add_string(name, "tenon");
  for (const Initializer& values : model.initializers) encode(Message(message, initializer), values);
  for (const Port& port : model.inputs) encode(Message(message, input), port);
  for (const Port& port : model.outputs) encode(Message(message, output), port);
}

/// The whole file.
inline std::string encoded(const Model& model) {
  enum Field { ir = 1, producer_name = 2, graph = 7, opset_import = 8, version = 2 };
  std::string bytes;
  Message message(bytes);
  message.add_int64(ir, ir_version);
  message.add_string(producer_name, "tenon");
  encode(Message(message, graph), model);
  Message(message, opset_import).add_int64(version, opset);
  return bytes;
}

}  // namespace tenon::detail::onnx
