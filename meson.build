project('tenon', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.13',
  default_options: ['cpp_std=c++23', 'buildtype=release', 'warning_level=3'],
)

cpu_flags = {
  'inherit': [],
  'native': ['-march=native'],
  'avx512': ['-march=x86-64-v4'],
  'avx2': ['-march=x86-64-v3'],
  'sse2': ['-march=x86-64'],
}
cpu = get_option('cpu')
if cpu == 'auto'
  cpu = meson.is_subproject() or meson.is_cross_build() ? 'inherit' : 'native'
endif

cpp = meson.get_compiler('cpp')
if not cpp.version().version_compare(cpp.get_id() == 'gcc' ? '>=16' : '>=22')
  error('Tenon needs GCC 16 or clang 22, or a later version, but the compiler is', cpp.get_id(), cpp.version())
endif

# Meson puts a dependency's flags last, where a plain -std would replace the consumer's own. Both compiler drivers
# put -Wp options before every -std, so this is only a default.
standard_flags = ['-Wp,-std=c++23']

threads = dependency('threads')
eigen = dependency('eigen3', version: '>=3.4')
tenon_any_cpu = declare_dependency(
  include_directories: include_directories('include'),
  compile_args: standard_flags,
  dependencies: [eigen.as_system(), dependency('boost', version: '>=1.74', include_type: 'system'), threads],
)
tenon_dep = declare_dependency(dependencies: tenon_any_cpu, compile_args: cpu_flags[cpu])
meson.override_dependency('tenon', tenon_dep)

# The parts that need further libraries. Each adds its needs here, for packaging/ to write into the installed files.
optional_parts = {}
subdir('include/tenon/io')
subdir('include/tenon/mpi')

if not meson.is_subproject()
  # The macros of Boost.Test and Google Benchmark use __COUNTER__, which clang calls an extension.
  add_project_arguments(cpp.get_id() == 'clang' ? '-Wno-c2y-extensions' : [], language: 'cpp')
  subdir('packaging')
  subdir('examples')
  subdir('tests')
  subdir('bench')
endif
