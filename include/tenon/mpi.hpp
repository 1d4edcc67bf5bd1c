/// Training across processes on MPI: data-parallel and federated. Needs `dependency('tenon-mpi')`.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/federated.hpp>
#include <tenon/mpi/communicator.hpp>
#include <tenon/mpi/data_parallel.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
