pictures_test = executable('pictures_test', 'pictures_test.cpp',
  dependencies: [tenon_dep, test_support, photo_libraries],
  include_directories: include_directories('../../examples'),
  override_options: ['optimization=0'],
)
test('examples/pictures', pictures_test, timeout: 300)
