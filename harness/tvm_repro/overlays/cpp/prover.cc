// A bridge: gives an analyzer that the overlay constructs a prover on the wheel's own Z3.
#include <dlfcn.h>

#include <cstring>

#include "analyzer.h"

namespace tvm::ANALYZER_SPACE {

// A prover keeps its analyzer's address. So the wheel constructs a whole analyzer at that address, and
// everything but the prover is then destroyed and put back as it was.
Z3Prover::Z3Prover(AnalyzerObj* parent) {
  static auto* construct = reinterpret_cast<void (*)(AnalyzerObj*)>(dlsym(RTLD_NEXT, ANALYZER_CONSTRUCTOR));
  char saved[sizeof(AnalyzerObj)];
  std::memcpy(saved, parent, sizeof saved);
  construct(parent);
  Impl* made = impl_;
  impl_ = nullptr;
  parent->~AnalyzerObj();
  std::memcpy(parent, saved, sizeof saved);
  impl_ = made;
}

}  // namespace tvm::ANALYZER_SPACE
