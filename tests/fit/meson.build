# Each name is the file <name>_test.cpp, which holds the Boost.Test suite of that name.
fit_suites = ['loop', 'reports', 'resume']
fit_sources = []
foreach suite : fit_suites
  fit_sources += suite + '_test.cpp'
endforeach

fit_tests = executable('fit_tests', fit_sources,
  dependencies: [tenon_io_dep, test_support],
  cpp_args: io_fixtures,
  override_options: ['optimization=0', 'unity=on'],
)
foreach suite : fit_suites
  test('fit/' + suite, fit_tests, args: ['--run_test=' + suite], timeout: 300)
endforeach

# With g++ alone, since these headers are slow to compile.
test('misuse/fit with g++', find_program('../misuse/check.sh'),
  args: [files('../misuse/fit.cpp'), find_program('g++').full_path(), flags], timeout: 900)

viewed = executable('viewed', 'viewed.cpp',
  dependencies: tenon_io_dep,
  override_options: ['optimization=0'],
  build_by_default: false,
)
test('fit/viewers', find_program('../io/python.sh'), args: [files('viewers_test.py'), viewed],
  suite: 'python', timeout: 3600)
