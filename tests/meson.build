boost_test = dependency('boost', modules: ['unit_test_framework'], include_type: 'system', required: get_option('tests'))
if not boost_test.found()
  subdir_done()
endif

test_support = declare_dependency(
  include_directories: include_directories('.'),
  compile_args: [
    '-D_GLIBCXX_ASSERTIONS',
    '-DTENON_REFERENCE_FOLDER="@0@"'.format(meson.current_source_dir() / 'reference/data'),
  ],
  dependencies: boost_test,
  link_whole: static_library('main', 'support/main.cpp', 'support/malloc_counter.cpp', dependencies: boost_test),
)

# `ops/matmul` is the file ops/matmul_test.cpp, which holds the Boost.Test suite `matmul`.
suites = [
  'array/arrays',
  'core/host',
  'core/size_limits',
  'core/shapes',
  'data/datasets',
  'features/sparse',
  'federated/federation',
  'graph/graphs',
  'layers/attention',
  'layers/chains',
  'layers/convolution',
  'layers/norms',
  'layers/recurrent',
  'layers/streaming',
  'nested/structures',
  'ops/accuracy',
  'ops/custom_ops',
  'ops/edge_values',
  'ops/elementwise',
  'ops/gradients',
  'ops/indexing',
  'ops/masking',
  'ops/sampling',
  'ops/slicing',
  'ops/tensor_ops',
  'plan/functions',
  'plan/out_of_memory',
  'plan/random_graphs',
  'plan/sharing',
  'train/benchmark_models',
  'train/step_safety',
  'train/training',
  'variables/variables',
]

# One program, so that the library is parsed once, into the precompiled header.
sources = ['support/reference.cpp']
foreach suite : suites
  sources += suite + '_test.cpp'
endforeach
unit_tests = executable('unit_tests', sources,
  dependencies: [tenon_dep, test_support],
  cpp_pch: 'support/pch/precompiled.hpp',
  override_options: ['optimization=1'],
)

foreach suite : suites
  test(suite, unit_tests, args: ['--run_test=' + suite.split('/')[1]], timeout: 300)
endforeach

# The kernels, for each instruction set. One that this processor lacks is built, and its run is skipped.
instruction_sets = host_machine.cpu_family() == 'x86_64' ? ['sse2', 'avx2', 'avx512'] : ['inherit']
foreach name : instruction_sets
  program = executable('kernels_' + name, 'kernels/kernels_test.cpp', 'kernels/recurrence_test.cpp',
    dependencies: [tenon_any_cpu, test_support],
    cpp_args: cpu_flags[name],
    override_options: ['optimization=2'],
  )
  test('kernels/' + name, find_program('kernels/run_if_supported.sh'), args: [name, program], timeout: 300)
endforeach

two_threads = executable('two_threads', 'graph/two_threads.cpp',
  dependencies: tenon_any_cpu,
  cpp_args: '-fsanitize=thread',
  link_args: '-fsanitize=thread',
  override_options: ['optimization=0'],
)
# The sanitizer's fixed memory map clashes with the address randomisation of recent kernels.
test('graph/two_threads', find_program('setarch'), args: ['-R', two_threads], timeout: 300)

flags = ['-std=c++23', '-I' + meson.project_source_root() / 'include', '-isystem',
  eigen.get_variable(pkgconfig: 'prefix') / 'include/eigen3']
# Someone who only installs Tenon need not have both.
compilers = {}
foreach label, names : {'g++': ['g++'], 'clang': ['clang++-22', 'clang++']}
  compiler = find_program(names, required: get_option('tests'))
  compilers += compiler.found() ? {label: compiler} : {}
endforeach
foreach label, compiler : compilers
  foreach name : ['ops', 'models', 'shape_ops', 'sequences', 'features']
    test('misuse/@0@ with @1@'.format(name, label), find_program('misuse/check.sh'),
      args: [files('misuse' / name + '.cpp'), compiler.full_path(), flags], timeout: 900)
  endforeach
endforeach

foreach name, program : checked_examples
  test('examples/' + name, program, timeout: 300)
endforeach
test('examples/tutorial', tutorial, args: meson.current_build_dir() / 'tutorial.safetensors', timeout: 300)
test('docs', find_program('python3'), timeout: 300,
  args: [files('docs/snippets.py'), meson.project_source_root(), find_program('g++').full_path(), flags])

subdir('install')
subdir('io')
subdir('records')
subdir('fit')
subdir('mpi')
subdir('examples')
add_test_setup('default', exclude_suites: ['install', 'latest', 'python'], is_default: true)
