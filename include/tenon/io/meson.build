# Declares dependency('tenon-io') where its libraries are installed. It is headers only, so nothing is built.
io_needs = {
  'modules': ['nlohmann_json >=3.9', 'libzip >=1.6', 'zlib', 'libisal'],
  # These install no pkg-config file.
  'libraries': ['csv', 'farmhash'],
  'headers': ['protozero/pbf_writer.hpp'],
}
optional_parts += {'io': io_needs}

io_libraries = []
io_missing = []
foreach module : io_needs['modules']
  words = module.split()
  io_libraries += dependency(words[0], version: words.get(1, []), include_type: 'system',
    required: get_option('io'), allow_fallback: false)
  io_missing += io_libraries[-1].found() ? [] : module
endforeach
foreach name : io_needs['libraries']
  io_libraries += cpp.find_library(name, required: get_option('io'))
  io_missing += io_libraries[-1].found() ? [] : 'lib' + name
endforeach
foreach header : io_needs['headers']
  io_missing += cpp.has_header(header, required: get_option('io')) ? [] : header
endforeach

if io_missing.length() == 0
  tenon_io_dep = declare_dependency(dependencies: [tenon_dep, io_libraries])
  meson.override_dependency('tenon-io', tenon_io_dep)
else
  message('tenon-io is not available without', ', '.join(io_missing))
  tenon_io_dep = disabler()
endif
