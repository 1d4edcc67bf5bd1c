google_benchmark = dependency('benchmark', required: get_option('benchmarks'), disabler: true)

foreach name : ['suite', 'wide', 'arrays', 'layers', 'graph_size']
  program = executable(name, name + '.cpp', dependencies: [tenon_dep, google_benchmark], build_by_default: false)
  benchmark(name, program, timeout: 0, verbose: true)
endforeach

executable('load', 'load.cpp', dependencies: tenon_io_dep, build_by_default: false)
foreach name : ['fit_overhead', 'records', 'bags']
  executable(name, name + '.cpp', dependencies: [tenon_io_dep, google_benchmark], build_by_default: false)
endforeach
executable('ranks', 'ranks.cpp', dependencies: [tenon_mpi_dep, google_benchmark], build_by_default: false)
