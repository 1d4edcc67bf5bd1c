/// Files: checkpoints, PyTorch state dicts, `.npy` and `.npz`, ONNX export, TFRecord, CSV and IDX.
///
/// Needs nlohmann/json, protozero, libzip, zlib, ISA-L, libcsv and FarmHash, which `dependency('tenon-io')` brings.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/data.hpp>
#include <tenon/features.hpp>
#include <tenon/io/checkpoint.hpp>
#include <tenon/io/csv.hpp>
#include <tenon/io/events.hpp>
#include <tenon/io/example.hpp>
#include <tenon/io/example_parser.hpp>
#include <tenon/io/idx_reader.hpp>
#include <tenon/io/npy.hpp>
#include <tenon/io/npz.hpp>
#include <tenon/io/onnx.hpp>
#include <tenon/io/pytorch.hpp>
#include <tenon/io/safetensors.hpp>
#include <tenon/io/tfrecord_writer.hpp>
#include <tenon/tenon.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
