# Declares dependency('tenon-mpi') where MPI is installed. It is headers only, so nothing is built.
optional_parts += {'mpi': {'modules': ['mpi-cxx'], 'libraries': [], 'headers': []}}

mpi = dependency('mpi', language: 'cpp', include_type: 'system', required: get_option('mpi'))
if mpi.found()
  tenon_mpi_dep = declare_dependency(dependencies: [tenon_dep, mpi])
  meson.override_dependency('tenon-mpi', tenon_mpi_dep)
else
  message('tenon-mpi is not available without MPI')
  tenon_mpi_dep = disabler()
endif
