picture_libraries = []
foreach name : ['stb', 'libexif']
  picture_libraries += dependency(name, include_type: 'system', required: false, disabler: true)
endforeach
photo_libraries = [picture_libraries, dependency('libturbojpeg', required: false, disabler: true)]

quickstart = executable('quickstart', 'quickstart.cpp', dependencies: tenon_io_dep)
executable('classify_clothing', 'classify_clothing.cpp', dependencies: [tenon_io_dep, picture_libraries],
  build_by_default: false)

# Each checks its own result, so the tests run them.
checked_examples = {}
foreach name : ['amplifier', 'cartpole', 'oscillator']
  checked_examples += {name: executable(name, name + '.cpp', dependencies: tenon_dep)}
endforeach
checked_examples += {'wide_and_deep': executable('wide_and_deep', 'wide_and_deep.cpp',
  dependencies: tenon_io_dep, override_options: ['optimization=1'])}
tutorial = executable('tutorial', 'tutorial.cpp', dependencies: tenon_io_dep, override_options: ['optimization=0'])

# These read published weights, so only the `python` suite builds and runs them.
weights_examples = []
foreach name, libraries : {'classify_image': photo_libraries, 'fine_tune': photo_libraries, 'embed_tokens': []}
  weights_examples += executable(name, name + '.cpp', dependencies: [tenon_io_dep, libraries], build_by_default: false)
endforeach

foreach name : ['data_parallel', 'federated']
  executable(name, name + '.cpp', dependencies: [tenon_io_dep, tenon_mpi_dep], build_by_default: false)
endforeach
