/// Looking at a model: `summary` gives a table of its layers, and `to_dot` a Graphviz drawing.
///
/// Needs no more libraries than `tenon.hpp`.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/inspect/dot.hpp>
#include <tenon/inspect/summary.hpp>
#include <tenon/tenon.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
