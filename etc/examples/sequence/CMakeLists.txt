cmake_minimum_required(VERSION 3.22)
project(sequence_example CXX)

find_package(cjs REQUIRED)
add_executable(sequence sequence.cpp)
target_compile_features(sequence PRIVATE cxx_std_20)
target_link_libraries(sequence PRIVATE cjs::cjs)
