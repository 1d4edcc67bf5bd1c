/// Data sets: ranges of examples or batches, from arrays or from a reader, with shuffling, mapping and prefetch.
///
/// Needs no more libraries than `tenon.hpp`. It stands apart because its standard headers are slow to compile.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/data/rows.hpp>
#include <tenon/data/stream.hpp>
#include <tenon/tenon.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
