# What `meson install` writes: the headers, pkg-config files and a CMake package. None of it depends on the processor,
# or on which libraries are here now: a program's own build looks for those.
build_files = []
foreach name, _ : optional_parts
  build_files += name / 'meson.build'
endforeach
install_subdir('../include/tenon', install_dir: get_option('includedir'), exclude_files: build_files)

pkgconfig = import('pkgconfig')
pkgconfig_folder = get_option('datadir') / 'pkgconfig'
cmake_folder = get_option('datadir') / 'cmake/tenon'

pkgconfig.generate(name: 'tenon', description: 'Neural networks as C++23 expressions',
  requires: 'eigen3 >=3.4', extra_cflags: '-pthread', libraries: '-pthread', install_dir: pkgconfig_folder)

paths = {
  'version': meson.project_version(),
  'cmake_folder': get_option('prefix') / cmake_folder,
  'include_folder': get_option('prefix') / get_option('includedir'),
}
foreach name : ['tenon-config.cmake', 'tenon-config-version.cmake']
  configure_file(input: name + '.in', output: name, configuration: paths, install_dir: cmake_folder)
endforeach

foreach name, needs : optional_parts
  link_flags = []
  foreach library : needs['libraries']
    link_flags += '-l' + library
  endforeach
  pkgconfig.generate(name: 'tenon-' + name, description: 'Tenon, with <tenon/@0@.hpp>'.format(name),
    requires: ['tenon =' + meson.project_version(), needs['modules']], libraries: link_flags,
    install_dir: pkgconfig_folder)

  lists = {'name': name}
  foreach kind, items : needs
    lists += {kind: ';'.join(items).replace(' ', '')}
  endforeach
  configure_file(input: 'component.cmake.in', output: 'tenon-@0@.cmake'.format(name), configuration: lists,
    install_dir: cmake_folder)
endforeach
