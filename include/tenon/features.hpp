/// Signatures, sparse tensors and string tensors. `<tenon/io.hpp>` includes this.
///
/// `hash_buckets` needs FarmHash, which `dependency('tenon-io')` brings.
#pragma once

#include <tenon/core/push_macros.hpp>
// The parts, with the macros of the host program suspended.
#include <tenon/tenon.hpp>
// After it, so that errors have its short trail of includes.
#include <tenon/features/embedding_bag.hpp>
#include <tenon/features/hash_buckets.hpp>
#include <tenon/features/signatures.hpp>
#include <tenon/features/sparse_matmul.hpp>
#include <tenon/features/to_dense.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
