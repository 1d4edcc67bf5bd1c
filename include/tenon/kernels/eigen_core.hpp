/// Eigen as a system header, so that its own warnings stay out of a build that names it with `-I`, as pkg-config does.
#pragma once
#pragma GCC system_header

#include <Eigen/Core>
