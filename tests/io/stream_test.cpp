#include "io/stream.h"

#include <thread>

#include "fixtures.h"

namespace tenfold::test {
namespace {

TEST(Streams, DeliverEveryInputInOrderOnAnyThreadCount) {
  std::vector<io::Input> inputs;
  std::string expected;
  for (const std::size_t size : {0U, 5U, 3'500'000U, 0U, 1U << 20, 70U, 2U << 20, 0U}) {
    const std::string bytes = random_bytes(size, static_cast<unsigned>(size));
    inputs.push_back({std::make_shared<CountingSource>(bytes)});
    expected += "<" + bytes + ">";
  }
  for (const unsigned threads : {1U, 2U, 5U, 16U}) {
    const Execution execution{.threads = threads};
    io::Job job(execution, expected.size());
    std::string got;
    io::stream(inputs,
               {.encode = [](std::size_t, auto bytes) { return text_of({bytes, nullptr}); },
                .begin = [&](auto) { got += "<"; },
                .chunk = [&](auto, auto encoded) { got += encoded; },
                .end = [&](auto) { got += ">"; }},
               job);
    EXPECT_TRUE(got == expected) << threads;
  }
}

TEST(Jobs, TheEarliestFailureWinsEvenIfItComesLast) {
  const Execution execution{.threads = 4};
  io::Job job(execution, 1 << 30);
  EXPECT_FAILS(io, "task 0", job.for_each(4, [](std::size_t i) {
    if (i == 0) std::this_thread::sleep_for(std::chrono::milliseconds(30));
    throw Error(ErrorKind::io, "task " + std::to_string(i));
  }));
}

TEST(Jobs, AFailureLeavesARunInsideARun) {
  const Execution execution;
  io::Job job(execution, 0);
  EXPECT_FAILS(io, "inner",
               job.run(1, [&] { job.run(2, [] { throw Error(ErrorKind::io, "inner"); }); }));
}

TEST(Jobs, HooksRunOnTheCallingThreadAndProgressRisesToTheTotal) {
  const auto caller = std::this_thread::get_id();
  std::vector<std::uint64_t> reports;
  bytes_of(ramp({3 << 20}),
           {.threads = 3, .progress = [&](std::uint64_t done, std::uint64_t total) {
              EXPECT_EQ(std::this_thread::get_id(), caller);
              EXPECT_EQ(total, 12 << 20);
              reports.push_back(done);
            }});
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.back(), 12 << 20);
}

}  // namespace
}  // namespace tenfold::test
