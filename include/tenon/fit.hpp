/// `fit` and `evaluate`, with progress, TensorBoard events and checkpoints that resume exactly.
///
/// Needs `dependency('tenon-io')`, but brings only the parts of `io.hpp` that it uses.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/data.hpp>
#include <tenon/fit/accuracy.hpp>
#include <tenon/fit/fit.hpp>
#include <tenon/inspect.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
