# cmake -B build -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(rocprof-guard-examples LANGUAGES CXX)

find_package(rocprof-guard REQUIRED)

enable_testing()
foreach(example stress_loop scoped_contract)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE rocprof-guard::rocprof-guard)
  add_test(NAME ${example} COMMAND ${example})
endforeach()
