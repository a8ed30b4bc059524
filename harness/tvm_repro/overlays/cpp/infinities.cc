// A bridge: the analyzer knows its two infinities by their addresses, so the overlay must share the wheel's.
#include <tvm/ffi/function.h>

#include "analyzer.h"

namespace tvm::ANALYZER_SPACE {

// A symbol's name does not hold its type, and these two would fail the check of a cast to theirs.
struct SymbolicLimits {
  static ffi::ObjectRef pos_inf_, neg_inf_;
};

ffi::ObjectRef SymbolicLimits::pos_inf_ =
    ffi::Function::GetGlobalRequired(ANALYZER_PREFIX "PosInf")().cast<ffi::ObjectRef>();
ffi::ObjectRef SymbolicLimits::neg_inf_ =
    ffi::Function::GetGlobalRequired(ANALYZER_PREFIX "NegInf")().cast<ffi::ObjectRef>();

}  // namespace tvm::ANALYZER_SPACE
