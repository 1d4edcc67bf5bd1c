/// All of Tenon that needs only Eigen and the Boost headers.
#pragma once

#if __cplusplus < 202302L
#error "Tenon needs C++23: pass -std=c++23, or set cpp_std=c++23 in Meson"
#elif defined(__clang__) ? __clang_major__ < 22 : __GNUC__ < 16
#error "Tenon needs GCC 16 or clang 22, or a later version"
#endif

#include <tenon/core/push_macros.hpp>
// First, so that the errors they report have the shortest trail of includes.
#include <tenon/core/diagnostics.hpp>
#include <tenon/core/shape.hpp>
// The rest. Each header brings those it stands on.
#include <tenon/array/eigen.hpp>
#include <tenon/array/formatters.hpp>
#include <tenon/array/shape_queries.hpp>
#include <tenon/graph/eval.hpp>
#include <tenon/graph/placeholder.hpp>
#include <tenon/layers/linear_wrap.hpp>
#include <tenon/layers/parameter_count.hpp>
#include <tenon/nested/compare.hpp>
#include <tenon/nested/to_odict.hpp>
#include <tenon/ops/binary_cross_entropy.hpp>
#include <tenon/ops/compound_assignment.hpp>
#include <tenon/ops/derived.hpp>
#include <tenon/ops/losses.hpp>
#include <tenon/ops/naming.hpp>
#include <tenon/ops/non_finite.hpp>
#include <tenon/ops/random.hpp>
#include <tenon/ops/softmax_cross_entropy.hpp>
#include <tenon/ops/split.hpp>
#include <tenon/plan/compile.hpp>
#include <tenon/plan/profile.hpp>
#include <tenon/train/apply_gradients.hpp>
#include <tenon/train/assign.hpp>
#include <tenon/train/minimize.hpp>
#include <tenon/variables/lookup.hpp>
// Last.
#include <tenon/core/pop_macros.hpp>
