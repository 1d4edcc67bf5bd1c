/// Views between Tenon and `std::mdspan`. Neither way copies, and element (i, j) is the same on both sides.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/array/mdspan.hpp>
#include <tenon/tenon.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
