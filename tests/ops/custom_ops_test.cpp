// Ops that a user writes, as the manual describes them.
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

struct Cubic : detail::Elementwise {
  static constexpr detail::Traits traits{.name = "cubic"};

  static auto value(auto x, auto a, auto b, auto c, auto d) { return ((a * x + b) * x + c) * x + d; }
};

/// Neither its scratch nor its gradient is a template.
struct Reverse {
  static constexpr detail::Traits traits{.name = "reverse"};

  Index scratch(const detail::Call& call) const { return call.result.bytes(); }

  template <class T>
  void run(const detail::Call& call) const {
    BOOST_REQUIRE(call.scratch != nullptr);
    const Index count = call.result.shape.size();
    T* const copy = reinterpret_cast<T*>(call.scratch);
    std::copy_n(call.in<T>(0), count, copy);
    std::reverse_copy(copy, copy + count, call.out<T>());
  }

  detail::Term<float> gradient(detail::At<float> at, int) const {
    return detail::emit<float>(*this, at.dims(0), {at.upstream().node});
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(custom_ops, FreshGraph)

BOOST_AUTO_TEST_CASE(an_elementwise_op_takes_many_operands) {
  const Array<float, 3> data{0, 1, 2};
  const auto x = placeholder<float, 3>();
  const auto y = detail::apply<Cubic{}>(x * 1, 1, x, 3, 4) + 1;
  const std::vector<double> expected{5, 10, 27};
  BOOST_TEST(close(detail::apply<Cubic{}>(data, 1, data, 3, 4) + 1, expected));
  BOOST_TEST(close(eval(y, feed(x, data)), expected));
  BOOST_TEST(close(compile(inputs(x), outputs(y))(data), expected));
}

BOOST_AUTO_TEST_CASE(optional_members_need_not_be_templates) {
  const Array<float, 3> data{1, 2, 3};
  const auto x = add_op(data);
  BOOST_TEST(close(detail::apply<Reverse{}>(data), {3, 2, 1}));
  BOOST_TEST(close(gradient(detail::apply<Reverse{}>(x) * data, x), {3, 2, 1}));
}

BOOST_AUTO_TEST_SUITE_END()
