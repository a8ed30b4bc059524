// Labels each unit's part of a group's object, so that objects.py can later take that part out.
// A unit whose part cannot be told apart is reported as `tied`, and one whose private function a later
// unit turns out to declare as `exposed`.
#pragma once

#include <clang/AST/Attr.h>

#include "sight.h"

class Labels {
 public:
  explicit Labels(Sight& sight) : sight(sight) {}

  void label(Decl* decl, int unit) {
    if (decl->isTemplated()) return;
    if (auto* function = dyn_cast<FunctionDecl>(decl)) labelFunction(function, unit);
    if (auto* variable = dyn_cast<VarDecl>(decl)) labelVariable(variable, unit);
    if (auto* record = dyn_cast<CXXRecordDecl>(decl); record && !inSystem(decl)) {
      for (Decl* member : record->decls()) {
        if (!member->isImplicit()) label(member, unit);
      }
    }
  }

  // A template's static member is initialised once for the whole group.
  void noteInstance(VarDecl* variable) {
    if (!runsCode(variable) || inSystem(variable)) return;
    for (int unit = 0; unit <= sight.current(); ++unit) {
      if (sight.sees(unit, variable)) report("tied", unit, variable->getNameAsString());
    }
  }

  void finish(std::map<DeclarationName, std::set<File>>& declarers) {
    for (auto [function, unit] : privateFunctions) {
      auto& files = declarers[function->getDeclName()];
      if (files.size() > files.count(sight.units[unit])) report("exposed", unit, function->getNameAsString());
    }
    // What only one unit includes may not bear being initialised twice.
    for (auto [file, unit] : initialisingHeaders) {
      int readers = 0;
      for (int each = 0; each <= sight.current(); ++each) readers += sight.sees(each, file);
      if (readers == 1) report("tied", unit, "a header's initialiser");
    }
  }

 private:
  static constexpr int kFirstPriority = 10000, kDefaultPriority = 65535;

  bool inSystem(Decl* decl) const { return sight.sources.isInSystemHeader(decl->getLocation()); }

  static bool runsCode(VarDecl* variable) {
    if (!variable->hasGlobalStorage() || !variable->isThisDeclarationADefinition()) return false;
    return variable->hasInit() && !variable->hasConstantInitialization() ||
           variable->needsDestruction(variable->getASTContext());
  }

  // Even for the headers that a unit is the first to read, and odd for the unit itself.
  int priority(Decl* decl, int unit, bool once) {
    File file = sight.fileOf(decl->getLocation());
    bool own = file == sight.units[unit];
    if (!own && !once && !inSystem(decl)) initialisingHeaders.insert({file, unit});
    return kFirstPriority + 2 * unit + own;
  }

  void labelFunction(FunctionDecl* function, int unit) {
    if (!function->isThisDeclarationADefinition() || function->isTemplateInstantiation()) return;
    ASTContext& context = function->getASTContext();
    auto* starter = function->getAttr<ConstructorAttr>();
    if (starter && starter->getPriority() == kDefaultPriority) {
      function->dropAttr<ConstructorAttr>();
      function->addAttr(ConstructorAttr::CreateImplicit(context, priority(function, unit, false)));
    } else if (starter || function->hasAttr<DestructorAttr>()) {
      report("tied", unit, function->getNameAsString());
    }
    if (function->isDeleted() || context.GetGVALinkageForFunction(function) != GVA_StrongExternal) return;
    if (auto* weak = function->getAttr<WeakAttr>()) {
      // An explicit instantiation or a friend can bring a function here twice.
      if (!weak->isImplicit()) report("tied", unit, function->getNameAsString());
      return;
    }
    bool isPrivate = sight.isPrivate(function, sight.units[unit]);
    if (isPrivate) privateFunctions.push_back({function, unit});
    std::string section = (isPrivate ? ".text.private." : ".text.visible.") + std::to_string(unit);
    function->addAttr(SectionAttr::CreateImplicit(context, section));
    // Otherwise other units would rely on its body, for one on its never throwing.
    function->addAttr(WeakAttr::CreateImplicit(context));
  }

  void labelVariable(VarDecl* variable, int unit) {
    ASTContext& context = variable->getASTContext();
    bool strong = variable->hasGlobalStorage() && variable->isThisDeclarationADefinition() &&
                  context.GetGVALinkageForVariable(variable) == GVA_StrongExternal;
    if (strong && !variable->hasAttr<WeakAttr>()) {
      // Other units may have the value of a constant compiled in.
      bool constant = variable->getType().isConstQualified() && variable->hasConstantInitialization();
      if (constant || variable->getTLSKind()) return report("tied", unit, variable->getNameAsString());
      std::string section = ".data.visible." + std::to_string(unit) + "." + std::to_string(variables++);
      variable->addAttr(SectionAttr::CreateImplicit(context, section));
    }
    if (!runsCode(variable)) return;
    if (variable->getTLSKind() || variable->hasAttr<InitPriorityAttr>()) {
      return report("tied", unit, variable->getNameAsString());
    }
    variable->addAttr(InitPriorityAttr::CreateImplicit(context, priority(variable, unit, variable->isInline())));
    // Initialisers of one priority run in the order of emission, so this one must not be put off.
    variable->addAttr(UsedAttr::CreateImplicit(context));
  }

  Sight& sight;
  int variables = 0;
  std::vector<std::pair<FunctionDecl*, int>> privateFunctions;
  std::set<std::pair<File, int>> initialisingHeaders;
};
