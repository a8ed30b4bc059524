// Linked into every overlay. The wheel's library has registered its functions, types and operators by the time
// that the overlay's static initialisers run, so their calls come here, and replace those entries.
// data/overlay.toml maps each registering function to its stand-in.
#include <tvm/ffi/function.h>

#include <cstdio>
#include <cstdlib>

#include "takeover.h"

using tvm::ffi::Any;
using tvm::ffi::AnyView;
using tvm::ffi::Function;

namespace {

std::string Text(const TVMFFIByteArray& bytes) { return {bytes.data, bytes.size}; }

std::string Member(const char* kind, int32_t type, const TVMFFIByteArray& name) {
  return kind + (" " + Text(TVMFFIGetTypeInfo(type)->type_key)) + "." + Text(name);
}

// A reference that is never given back, as the registries keep theirs.
TVMFFIAny Kept(const TVMFFIAny& value) {
  return AnyView(*new Any(AnyView::CopyFromTVMFFIAny(value))).CopyToTVMFFIAny();
}

void RequireLayout(bool same, int32_t type) {
  if (!same) {
    std::fprintf(stderr, "the layout of %s is not the wheel's\n", Text(TVMFFIGetTypeInfo(type)->type_key).c_str());
    std::abort();
  }
}

template <typename Info>
Info* Named(const Info* infos, int32_t count, const TVMFFIByteArray& name) {
  for (int32_t index = 0; index < count; ++index) {
    if (Text(infos[index].name) == Text(name)) return const_cast<Info*>(infos + index);
  }
  return nullptr;
}

}  // namespace

Loading& loading() {
  static Loading* state = new Loading;
  return *state;
}

bool overlay_claim(const std::string& entry, bool taken) {
  if (loading().over || !loading().claimed.insert(entry).second) return !taken;
  loading().log += (taken ? "replaced " : "added ") + entry + "\n";
  return true;
}

namespace {

bool Replaces(const std::string& entry, bool taken) { return overlay_claim(entry, taken) && taken; }

TVMFFIAny* Attribute(int32_t type, const TVMFFIByteArray& name) {
  const TVMFFITypeAttrColumn* column = TVMFFIGetTypeAttrColumn(&name);
  int32_t row = column ? type - column->begin_index : -1;
  bool taken = row >= 0 && row < column->size && column->data[row].type_index != kTVMFFINone;
  return taken ? const_cast<TVMFFIAny*>(column->data + row) : nullptr;
}

void ClearAttribute(int32_t type, const TVMFFIByteArray& name) {
  TVMFFIAny* old = Attribute(type, name);
  if (Replaces(Member("attribute", type, name), old)) *old = {};
}

bool ReplacesGlobal(const TVMFFIByteArray& name) {
  return Replaces("function " + Text(name), Function::GetGlobal(Text(name)).has_value());
}

}  // namespace

extern "C" {

__attribute__((visibility("default"))) char overlay_reached = 0;

__attribute__((visibility("default"))) const char* overlay_registrations() { return loading().log.c_str(); }

int overlay_set_global(const TVMFFIByteArray* name, TVMFFIObjectHandle function, int again) {
  return TVMFFIFunctionSetGlobal(name, function, ReplacesGlobal(*name) || again);
}

int overlay_set_global_method(const TVMFFIMethodInfo* info, int again) {
  return TVMFFIFunctionSetGlobalFromMethodInfo(info, ReplacesGlobal(info->name) || again);
}

int overlay_set_type_attribute(int32_t type, const TVMFFIByteArray* name, const TVMFFIAny* value) {
  if (type == kTVMFFINone) return TVMFFITypeRegisterAttr(type, name, value);
  ClearAttribute(type, *name);
  return TVMFFITypeRegisterAttr(type, name, value);
}

int overlay_set_field(int32_t type, const TVMFFIFieldInfo* info) {
  const TVMFFITypeInfo* owner = TVMFFIGetTypeInfo(type);
  TVMFFIFieldInfo* old = Named(owner->fields, owner->num_fields, info->name);
  if (!Replaces(Member("field", type, info->name), old)) return TVMFFITypeRegisterField(type, info);
  RequireLayout(old->offset == info->offset && old->size == info->size, type);
  if (info->flags & kTVMFFIFieldFlagBitSetterIsFunctionObj) TVMFFIObjectIncRef(info->setter);
  old->flags = info->flags;
  old->getter = info->getter;
  old->setter = info->setter;
  old->field_static_type_index = info->field_static_type_index;
  if (info->flags & kTVMFFIFieldFlagBitMaskHasDefault) {
    old->default_value_or_factory = Kept(info->default_value_or_factory);
  }
  return 0;
}

int overlay_set_method(int32_t type, const TVMFFIMethodInfo* info) {
  const TVMFFITypeInfo* owner = TVMFFIGetTypeInfo(type);
  TVMFFIMethodInfo* old = Named(owner->methods, owner->num_methods, info->name);
  if (!Replaces(Member("method", type, info->name), old)) return TVMFFITypeRegisterMethod(type, info);
  old->flags = info->flags;
  old->method = Kept(info->method);
  return 0;
}

int overlay_set_metadata(int32_t type, const TVMFFITypeMetadata* metadata) {
  auto* old = const_cast<TVMFFITypeMetadata*>(TVMFFIGetTypeInfo(type)->metadata);
  if (!Replaces("type " + Text(TVMFFIGetTypeInfo(type)->type_key), old)) {
    return TVMFFITypeRegisterMetadata(type, metadata);
  }
  RequireLayout(old->total_size == metadata->total_size, type);
  // tvm-ffi's own library goes on to register this one, and so bypasses the stand-in.
  TVMFFIByteArray init{"__ffi_init__", 12};
  if (Attribute(type, init)) ClearAttribute(type, init);
  old->creator = metadata->creator;
  old->structural_eq_hash_kind = metadata->structural_eq_hash_kind;
  return 0;
}

// This unit is linked last, so this runs after every other initialiser.
__attribute__((constructor)) void overlay_loaded() {
  for (const auto& step : loading().at_end) step();
  loading().over = true;
}

}  // extern "C"
