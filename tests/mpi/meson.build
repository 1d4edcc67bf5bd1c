# Without MPI, the dependency disables all of this.
mpi_tests = executable('mpi_tests', 'main.cpp', 'job.cpp', 'ranks_test.cpp',
  dependencies: [tenon_mpi_dep, tenon_io_dep, boost_test],
  include_directories: include_directories('..'),
  cpp_args: '-D_GLIBCXX_ASSERTIONS',
  override_options: ['optimization=0', 'unity=on'],
)
mpirun_here = find_program('../../examples/mpirun_here.sh')
foreach ranks : ['2', '3']
  test('mpi/@0@ ranks'.format(ranks), mpirun_here, args: [ranks, mpi_tests], suite: 'mpi', timeout: 120)
endforeach
test('mpi/failures', find_program('failures.sh'), args: [mpirun_here.full_path(), mpi_tests],
  suite: 'mpi', timeout: 480)
