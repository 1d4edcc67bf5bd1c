cmake_minimum_required(VERSION 4.4)
project(consumer CXX)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

find_package(tenon 0.1 REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE tenon::tenon)

if(RANKS)
  find_package(tenon 0.1 REQUIRED COMPONENTS mpi)
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE tenon::mpi)
endif()

if(FILES)
  find_package(tenon 0.1 REQUIRED COMPONENTS io)
  add_executable(files files.cpp)
  target_link_libraries(files PRIVATE tenon::io)
endif()
