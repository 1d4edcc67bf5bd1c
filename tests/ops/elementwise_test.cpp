#include "support/reference.hpp"

using namespace tenon;
using namespace support;

namespace {

template <class T>
void check_unary(const char* name, const auto& step) {
  Reference<T> reference("elementwise", name);
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(placeholder<T, batch, 7>("x") | step));
}

template <class T>
void check_binary(const char* name, const auto& function) {
  Reference<T> reference("elementwise", name);
  BOOST_TEST_INFO(name);
  BOOST_TEST(reference.matches(function(placeholder<T, batch, 1, 5>("a"), placeholder<T, 3, 5>("b"))));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(elementwise)

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_of_one_tensor_match_pytorch, T, FloatAndDouble) {
  check_unary<T>("negate", negate());
  check_unary<T>("sign", sign());
  check_unary<T>("abs", abs());
  check_unary<T>("square", square());
  check_unary<T>("exp", exp());
  check_unary<T>("expm1", expm1());
  check_unary<T>("sin", sin());
  check_unary<T>("cos", cos());
  check_unary<T>("atan", atan());
  check_unary<T>("erf", erf());
  check_unary<T>("floor", floor());
  check_unary<T>("ceil", ceil());
  check_unary<T>("round", round());
  check_unary<T>("reciprocal", reciprocal());
  check_unary<T>("sqrt", sqrt());
  check_unary<T>("rsqrt", rsqrt());
  check_unary<T>("log", log());
  check_unary<T>("log1p", log1p());
  check_unary<T>("tan", tan());
  check_unary<T>("relu", relu());
  check_unary<T>("tanh", tanh());
  check_unary<T>("sigmoid", sigmoid());
  check_unary<T>("gelu", gelu());
  check_unary<T>("silu", silu());
  check_unary<T>("softplus", softplus());
  check_unary<T>("leaky_relu", leaky_relu());
  check_unary<T>("softmax", softmax());
  check_unary<T>("log_softmax", log_softmax());
  check_unary<T>("elu", elu(0.5));
  check_unary<T>("clip", clip(-0.7, 0.9));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_of_two_tensors_broadcast_and_match_pytorch, T, FloatAndDouble) {
  check_binary<T>("add", [](auto a, auto b) { return a + b; });
  check_binary<T>("subtract", [](auto a, auto b) { return a - b; });
  check_binary<T>("multiply", [](auto a, auto b) { return a * b; });
  check_binary<T>("divide", [](auto a, auto b) { return a / b; });
  check_binary<T>("pow", [](auto a, auto b) { return pow(b, a); });
  check_binary<T>("maximum", [](auto a, auto b) { return maximum(a, b); });
  check_binary<T>("minimum", [](auto a, auto b) { return minimum(a, b); });
  check_binary<T>("where", [](auto a, auto b) { return where(a > b, a * a, b); });
  check_binary<T>("less", [](auto a, auto b) { return a < b; });
  check_binary<T>("less_equal", [](auto a, auto b) { return a <= b; });
  check_binary<T>("greater", [](auto a, auto b) { return a > b; });
  check_binary<T>("greater_equal", [](auto a, auto b) { return a >= b; });
  check_binary<T>("equal", [](auto a, auto b) { return a == b; });
  check_binary<T>("not_equal", [](auto a, auto b) { return a != b; });
}

BOOST_AUTO_TEST_SUITE_END()
