project('consumer', 'cpp', default_options: ['cpp_std=c++23', 'warning_level=3', 'werror=true'])

tenon = dependency('tenon', fallback: 'tenon', default_options: ['cpu=native'])
executable('consumer', 'consumer.cpp', dependencies: tenon)

if get_option('files')
  executable('files', 'files.cpp', dependencies: dependency('tenon-io'))
endif

if get_option('ranks')
  executable('ranks', 'ranks.cpp', dependencies: dependency('tenon-mpi'))
endif
