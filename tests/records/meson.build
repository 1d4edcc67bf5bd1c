# Each name is the file <name>_test.cpp, which holds the Boost.Test suite of that name.
records_suites = ['csv', 'idx', 'signatures', 'tfrecord']
records_sources = []
foreach suite : records_suites
  records_sources += suite + '_test.cpp'
endforeach

# One translation unit, so that the headers are compiled once.
records_tests = executable('records_tests', records_sources,
  dependencies: [tenon_io_dep, test_support],
  cpp_args: io_fixtures,
  override_options: ['optimization=0', 'unity=on'],
)
foreach suite : records_suites
  test('records/' + suite, records_tests, args: ['--run_test=' + suite], timeout: 300)
endforeach

for_tensorflow = executable('for_tensorflow', 'for_tensorflow.cpp',
  dependencies: tenon_io_dep,
  override_options: ['optimization=0'],
  build_by_default: false,
)
test('records/tensorflow', find_program('../io/python.sh'), args: [files('tensorflow_test.py'), for_tensorflow],
  env: {'TENON_REQUIREMENTS': meson.current_source_dir() / 'requirements.txt'}, suite: 'python', timeout: 3600)
