# Each name is the file <name>_test.cpp, which holds the Boost.Test suite of that name.
io_suites = ['atomic_files', 'checkpoints', 'file_limits', 'flatten_order', 'formats', 'onnx_export', 'state_dicts']
io_sources = []
foreach suite : io_suites
  io_sources += suite + '_test.cpp'
endforeach

io_fixtures = '-DTENON_IO_FIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures')

# One translation unit, so that the headers are compiled once.
io_tests = executable('io_tests', io_sources,
  dependencies: [tenon_io_dep, test_support],
  cpp_args: io_fixtures,
  override_options: ['optimization=0', 'unity=on', 'unity_size=8'],
)
foreach suite : io_suites
  test('io/' + suite, io_tests, args: ['--run_test=' + suite], timeout: 300)
endforeach

# The opt-in suite. Each script <name>_test.py is given these programs.
python_checks = {'published': weights_examples}
foreach name : ['twins', 'onnx_cases']
  program = executable(name, name + '.cpp',
    dependencies: tenon_io_dep,
    override_options: ['optimization=1'],
    build_by_default: false,
  )
  python_checks += {name: [program]}
endforeach
foreach name, programs : python_checks
  test('io/' + name, find_program('python.sh'), args: [files(name + '_test.py'), programs],
    suite: 'python', timeout: 3600)
endforeach
