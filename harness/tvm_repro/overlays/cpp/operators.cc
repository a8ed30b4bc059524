// Like takeover.cc, for the registry of operators.
#include <tvm/ffi/function.h>
#include <tvm/ir/op.h>

#include "takeover.h"

using tvm::ffi::Any;
using tvm::ffi::Function;
using tvm::ffi::String;

// A private member of OpRegEntry.
void UpdateAttr(tvm::OpRegEntry*, const String&, Any, int) asm(
    "_ZN3tvm10OpRegEntry10UpdateAttrERKNS_3ffi6StringENS1_3AnyEi");

// Several units may describe one operator, so what the overlay leaves unsaid gets the wheel's value back.
template <typename Field, typename IsSet>
void Reopen(const std::string& entry, Field* field, Field unset, IsSet is_set) {
  loading().at_end.push_back([=, old = *field] {
    if (is_set(*field)) {
      overlay_claim(entry, is_set(old));
    } else {
      *field = old;
    }
  });
  *field = unset;
}

extern "C" {

tvm::OpRegEntry* overlay_open_op(const String& name) {
  tvm::OpRegEntry& entry = tvm::OpRegEntry::RegisterOrGet(name);
  std::string label = "operator " + std::string(name);
  if (!loading().over && loading().claimed.insert(label).second) {
    auto* op = const_cast<tvm::OpNode*>(entry.op().get());
    auto filled = [](const auto& value) { return !value.empty(); };
    Reopen(label + " arguments", &op->arguments, {}, filled);
    Reopen(label + " attrs type", &op->attrs_type_key, {}, filled);
    Reopen(label + " inputs", &op->num_inputs, -1, [](int32_t count) { return count != -1; });
  }
  return &entry;
}

void overlay_set_op_attribute(tvm::OpRegEntry* entry, const String& key, Any value, int level) {
  std::string label = "operator " + std::string(entry->op()->name + " " + key) + " at " + std::to_string(level);
  try {
    UpdateAttr(entry, key, value, level);
    overlay_claim(label, false);
  } catch (const tvm::ffi::Error&) {
    // TVM tells of a value at the same level only by refusing another.
    if (!overlay_claim(label, true)) throw;
    Function::GetGlobalRequired("ir.OpResetAttr")(entry->op(), key);
    UpdateAttr(entry, key, value, level);
  }
}

}  // extern "C"
