# Tenon from outside. The suites `install` and `latest` are opt-in.
routes = find_program('routes.sh')
foreach route : ['subproject', 'standard']
  test('install/' + route, routes, args: route, timeout: 600)
endforeach
foreach route : ['wrap', 'archive', 'pkg_config', 'cmake', 'bare']
  # Some install a package, which two cannot do at once.
  test('install/' + route, routes, args: route, suite: 'install', timeout: 900, is_parallel: false)
endforeach

test('install/latest_libraries', find_program('latest_libraries.sh'),
  args: meson.current_build_dir() / 'latest', suite: 'latest', timeout: 3600)
test('install/host_program', find_program('host_program.sh'), args: [find_program('g++').full_path(), flags],
  timeout: 600)

if 'clang' in compilers
  test('install/libc++', find_program('libcxx.sh'), args: [compilers['clang'].full_path(), flags], timeout: 600)
  test('install/headers', find_program('headers.sh'), args: [compilers['clang'].full_path(), flags],
    suite: 'install', timeout: 1800)
endif
foreach label, compiler : compilers
  test('install/plugins with ' + label, find_program('plugins.sh'), args: [compiler.full_path(), flags],
    suite: 'install', timeout: 900)
endforeach
