/// Federated averaging. It needs no more libraries than `<tenon/tenon.hpp>`; `<tenon/mpi.hpp>` spreads it over ranks.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/data.hpp>
#include <tenon/federated/federation.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
