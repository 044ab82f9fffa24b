add_executable(benchmark_limit limit.cpp)
target_link_libraries(benchmark_limit PRIVATE Threads::Threads)
