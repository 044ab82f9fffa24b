#pragma once

namespace tenfold {

/// Whether a computed checksum differs from the stored one. In a fuzzing build it is always false,
/// since a fuzzer cannot forge checksums and would never reach the code behind them.
constexpr bool checksum_differs([[maybe_unused]] const auto& found,
                                [[maybe_unused]] const auto& stored) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  return false;
#else
  return found != stored;
#endif
}

}  // namespace tenfold
