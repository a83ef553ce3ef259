// Which builds of the core this processor can run.
#pragma once

#include <string>
#include <vector>

#if defined(_MSC_VER) && defined(GEOWHITEN_X86)
#include <intrin.h>
#endif

namespace geowhiten {

// From the slowest to the fastest.
inline std::vector<std::string> instruction_sets() {
  bool avx2 = false, avx512 = false;
#if defined(_MSC_VER) && defined(GEOWHITEN_X86)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto saved = basic[2] >> 27 & 1 ? _xgetbv(0) : 0;  // the registers that the system keeps
  constexpr unsigned f_dq_cd_bw_vl = 0xd0030000;
  avx2 = (saved & 0x6) == 0x6 && basic[2] >> 12 & 1 && extended[1] >> 5 & 1;
  avx512 = avx2 && (saved & 0xe0) == 0xe0 && (extended[1] & f_dq_cd_bw_vl) == f_dq_cd_bw_vl;
#elif defined(GEOWHITEN_X86)
  avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
#endif
  std::vector<std::string> names{"baseline"};
  if (avx2) names.push_back("avx2");
  if (avx512) names.push_back("avx512");
  return names;
}

}  // namespace geowhiten
