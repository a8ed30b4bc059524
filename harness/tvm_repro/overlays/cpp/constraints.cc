// A bridge: reaches the wheel's hidden ConstraintContext through the function that Python calls it by.
// A copy would need every part of the analyzer, and its Z3.
#include <tvm/ffi/function.h>

#include "analyzer.h"

namespace tvm::ANALYZER_SPACE {

// Taken as the overlay loads, before it may replace that function with one that comes back here.
static const ffi::Function enter = ffi::Function::GetGlobalRequired(ANALYZER_PREFIX "AnalyzerEnterConstraintContext");

void ConstraintContext::EnterWithScope() {
  auto leave = enter(analyzer_, constraint_).cast<ffi::Function>();
  recovery_functions_.push_back([leave] { leave(); });
}

void ConstraintContext::ExitWithScope() {
  for (const auto& leave : recovery_functions_) leave();
  recovery_functions_.clear();
}

}  // namespace tvm::ANALYZER_SPACE
