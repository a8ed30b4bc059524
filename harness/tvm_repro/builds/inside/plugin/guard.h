// Reports a unit in which a name means something that the unit would not see if it were compiled alone.
#pragma once

#include <clang/AST/RecursiveASTVisitor.h>

#include "sight.h"

class Guard : public RecursiveASTVisitor<Guard> {
 public:
  explicit Guard(Sight& sight) : sight(sight) {}

  // The files that declare a function of each name without defining it.
  std::map<DeclarationName, std::set<File>> declarers;

  void check(Decl* decl, int inUnit) {
    unit = inUnit;
    inHeader = sight.fileOf(decl->getLocation()) != sight.units[unit];
    if (!inHeader) noteOffer(decl);
    // The visitor passes over the call operator of a generic lambda.
    auto* method = dyn_cast<CXXMethodDecl>(decl);
    method && method->getParent()->isLambda() ? TraverseStmt(method->getBody()) : TraverseDecl(decl);
  }

  // The units share each instance of a header's template, so none may offer it an overload of its own.
  void finish() {
    for (auto [function, owner] : offers) {
      bool wanted = function->isOverloadedOperator() || wantedNames.count(function->getDeclName());
      if (wanted && sight.isPrivate(function, sight.units[owner]) && !takesOwnType(function, owner)) {
        report("leave", owner, "a header's template could call its " + function->getNameAsString());
      }
    }
  }

  // The compiler does not see a hidden function's twin, and would give both one body.
  bool VisitFunctionDecl(FunctionDecl* function) {
    if (isa<CXXMethodDecl>(function) || function->isTemplateInstantiation()) return true;
    if (!function->isThisDeclarationADefinition()) {
      declarers[function->getDeclName()].insert(sight.fileOf(function->getLocation()));
      return true;
    }
    auto& namesakes = definitions[{function->getDeclContext()->getPrimaryContext(), function->getDeclName()}];
    for (FunctionDecl* other : namesakes) {
      if (!sight.sees(unit, sight.fileOf(other->getLocation())) && takeTheSame(function, other)) {
        report("leave", unit, "another unit also defines " + function->getNameAsString());
      }
    }
    namesakes.push_back(function);
    return true;
  }

  bool VisitDeclRefExpr(DeclRefExpr* use) { return need(use->getFoundDecl()) && need(use->getDecl()); }
  bool VisitTagTypeLoc(TagTypeLoc use) { return need(use.getDecl()); }
  bool VisitTypedefTypeLoc(TypedefTypeLoc use) { return need(use.getTypedefNameDecl()); }
  bool VisitUsingTypeLoc(UsingTypeLoc use) { return need(use.getFoundDecl()); }

  bool VisitTemplateSpecializationTypeLoc(TemplateSpecializationTypeLoc use) {
    return need(use.getTypePtr()->getTemplateName().getAsTemplateDecl());
  }

  bool VisitCXXDefaultArgExpr(CXXDefaultArgExpr* use) {
    auto* function = dyn_cast<FunctionDecl>(use->getParam()->getDeclContext());
    if (function && function->getDeclContext()->isFileContext() &&
        !sight.sees(unit, sight.fileOf(use->getExpr()->getBeginLoc()))) {
      report("leave", unit, "it would take a default argument of " + function->getNameAsString());
    }
    return true;
  }

  // A call in a template, which is resolved for each instance. Those of a unit's templates are checked then.
  bool VisitUnresolvedLookupExpr(UnresolvedLookupExpr* call) {
    if (!inHeader) return true;
    if (call->requiresADL()) wantedNames.insert(call->getName());
    for (NamedDecl* candidate : call->decls()) {
      if (sight.unitOf(sight.fileOf(candidate->getLocation())) >= 0) need(candidate);
    }
    return true;
  }

 private:
  bool need(NamedDecl* decl) {
    // A member is reached through its class.
    if (!decl || decl->isTemplateParameter() || !decl->getDeclContext()->getRedeclContext()->isFileContext()) {
      return true;
    }
    if (!sight.sees(unit, written(decl))) {
      report("leave", unit, "it would use " + decl->getQualifiedNameAsString() + " of another unit");
    }
    return true;
  }

  static bool takeTheSame(FunctionDecl* one, FunctionDecl* other) {
    auto same = [&](ParmVarDecl* left, ParmVarDecl* right) {
      return one->getASTContext().hasSameUnqualifiedType(left->getType(), right->getType());
    };
    return std::equal(one->param_begin(), one->param_end(), other->param_begin(), other->param_end(), same);
  }

  static NamedDecl* written(NamedDecl* decl) {
    // <stdlib.h> brings the C library's functions back from std to where they already are.
    NamedDecl* target = decl->getUnderlyingDecl();
    if (target->getDeclContext()->getRedeclContext()->Equals(decl->getDeclContext()->getRedeclContext())) {
      decl = target;
    }
    auto* function = dyn_cast<FunctionDecl>(decl);
    bool instance = function && function->isTemplateInstantiation() && function->getPrimaryTemplate();
    return instance ? function->getPrimaryTemplate() : decl;
  }

  void noteOffer(Decl* decl) {
    File file = sight.units[unit];
    FunctionDecl* function = decl->getAsFunction();
    if (function && !function->isTemplateInstantiation() && function->getDeclContext()->isFileContext()) {
      offers.push_back({function, unit});
    }
    ArrayRef<TemplateArgument> arguments;
    Decl* primary = nullptr;
    if (auto* record = dyn_cast<ClassTemplateSpecializationDecl>(decl)) {
      if (!record->isExplicitSpecialization()) return;
      primary = record->getSpecializedTemplate();
      arguments = record->getTemplateArgs().asArray();
    } else if (function && function->getTemplateSpecializationKind() == TSK_ExplicitSpecialization) {
      if (!function->getPrimaryTemplate() || !function->isInlined()) return;
      primary = function->getPrimaryTemplate();
      arguments = function->getTemplateSpecializationArgs()->asArray();
    }
    if (primary && !sight.isPrivate(primary, file) && !hasOwnType(arguments, unit)) {
      report("leave", unit, "it specialises a header's template for a header's type");
    }
  }

  bool takesOwnType(FunctionDecl* function, int owner) {
    return std::any_of(function->param_begin(), function->param_end(),
                       [&](ParmVarDecl* each) { return isOwnType(each->getType(), owner); });
  }

  bool hasOwnType(ArrayRef<TemplateArgument> arguments, int owner) {
    return std::any_of(arguments.begin(), arguments.end(), [&](const TemplateArgument& each) {
      if (each.getKind() == TemplateArgument::Pack) return hasOwnType(each.getPackAsArray(), owner);
      return each.getKind() == TemplateArgument::Type && isOwnType(each.getAsType(), owner);
    });
  }

  bool isOwnType(QualType type, int owner) {
    TagDecl* tag = type.getNonReferenceType()->getPointeeOrArrayElementType()->getAsTagDecl();
    if (!tag) return false;
    auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(tag);
    return sight.isPrivate(tag, sight.units[owner]) ||
           instance && hasOwnType(instance->getTemplateArgs().asArray(), owner);
  }

  Sight& sight;
  int unit = 0;
  bool inHeader = false;
  std::set<DeclarationName> wantedNames;
  std::map<std::pair<DeclContext*, DeclarationName>, std::vector<FunctionDecl*>> definitions;
  std::vector<std::pair<FunctionDecl*, int>> offers;
};
