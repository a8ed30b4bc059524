// A clang plugin for a group: a file that includes several units, with a static_assert after each.
// It prints `tvm-repro leave UNIT WHY` for a unit that must not stay, and then no object is written.

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Lex/Preprocessor.h>
#include <unistd.h>

#include "guard.h"
#include "labels.h"

namespace {

// Follows the includes, and reports a macro that only another unit's headers define.
class Preprocessing : public PPCallbacks {
 public:
  explicit Preprocessing(Sight& sight) : sight(sight) {}

  void FileChanged(SourceLocation place, FileChangeReason reason, SrcMgr::CharacteristicKind, FileID) override {
    SourceManager& sources = sight.sources;
    SourceLocation from = sources.getIncludeLoc(sources.getFileID(place));
    if (reason != EnterFile || from.isInvalid() || !sight.fileOf(place)) return;
    if (sources.isWrittenInMainFile(from)) return sight.startUnit(sight.fileOf(place));
    if (sight.current() >= 0) sight.include(sight.fileOf(from), sight.fileOf(place));
  }

  void FileSkipped(const FileEntryRef& file, const Token& name, SrcMgr::CharacteristicKind) override {
    if (sight.current() >= 0) sight.include(sight.fileOf(name.getLocation()), &file.getFileEntry());
  }

  void MacroExpands(const Token& name, const MacroDefinition& macro, SourceRange, const MacroArgs*) override {
    need(name, macro);
  }
  void Defined(const Token& name, const MacroDefinition& macro, SourceRange) override { need(name, macro); }
  void Ifdef(SourceLocation, const Token& name, const MacroDefinition& macro) override { need(name, macro); }
  void Ifndef(SourceLocation, const Token& name, const MacroDefinition& macro) override { need(name, macro); }

 private:
  void need(const Token& name, const MacroDefinition& macro) {
    if (!macro || sight.current() < 0) return;
    SourceLocation defined = macro.getMacroInfo()->getDefinitionLoc();
    if (sight.sees(sight.current(), sight.fileOf(defined)) || sight.sources.isInSystemHeader(defined)) return;
    report("leave", sight.current(), "it would use the macro " + name.getIdentifierInfo()->getName());
  }

  Sight& sight;
};

// Sees each declaration before the code generator does.
class Declarations : public ASTConsumer {
 public:
  Declarations(CompilerInstance& compiler, int units)
      : diagnostics(compiler.getDiagnostics()), units(units), sight(compiler.getSourceManager()) {
    compiler.getPreprocessor().addPPCallbacks(std::make_unique<Preprocessing>(sight));
  }

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl* decl : group) visit(decl);
    return true;
  }

  void HandleCXXStaticMemberVarInstantiation(VarDecl* variable) override { labels.noteInstance(variable); }

  void HandleTranslationUnit(ASTContext&) override { stopIfFailed(); }

 private:
  void visit(Decl* decl) {
    if (isa<NamespaceDecl, LinkageSpecDecl>(decl)) {
      for (Decl* inner : cast<DeclContext>(decl)->decls()) visit(inner);
    } else if (sight.sources.isWrittenInMainFile(decl->getLocation())) {
      endUnit();
    } else if (isInstance(decl)) {
      if (int owner = sight.unitOf(sight.fileOf(decl->getLocation())); owner >= 0) guard.check(decl, owner);
    } else if (ended < units && sight.current() >= 0) {
      labels.label(decl, ended);
      if (sight.sources.isInSystemHeader(decl->getLocation())) return;
      if (!decl->isImplicit()) guard.check(decl, ended);
      if (canHide(decl)) sight.confine(cast<NamedDecl>(decl));
    }
  }

  // What stays in sight is left to the guard.
  static bool canHide(Decl* decl) {
    if (isa<UsingDirectiveDecl>(decl)) return !decl->isImplicit();
    // The parser keeps its own list of global names.
    if (!decl->getDeclContext()->isNamespace() || decl->isOutOfLine() || decl->isInvalidDecl()) return false;
    if (isa<UsingShadowDecl>(decl)) return true;
    FunctionDecl* function = decl->getAsFunction();
    return function && !decl->isImplicit() && !function->isFunctionTemplateSpecialization();
  }

  static bool isInstance(Decl* decl) {
    auto* function = dyn_cast<FunctionDecl>(decl);
    return function && function->isTemplateInstantiation();
  }

  void endUnit() {
    if (diagnostics.getNumErrors() > errors) report("leave", ended, "it does not compile there");
    errors = diagnostics.getNumErrors();
    if (++ended < units) return;
    if (units > 1) guard.finish();
    labels.finish(guard.declarers);
    sight.showEverything();
    // Most of the time goes into the instances and the code, which are still to come.
    stopIfFailed();
  }

  void stopIfFailed() {
    if (someoneLeaves || diagnostics.hasErrorOccurred()) _exit(1);
  }

  DiagnosticsEngine& diagnostics;
  int units, ended = 0;
  unsigned errors = 0;
  Sight sight;
  Guard guard{sight};
  Labels labels{sight};
};

// Its one argument is the number of units.
class Action : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, StringRef) override {
    return std::make_unique<Declarations>(compiler, units);
  }

  bool ParseArgs(const CompilerInstance&, const std::vector<std::string>& arguments) override {
    units = std::stoi(arguments.at(0));
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }

  int units = 0;
};

FrontendPluginRegistry::Add<Action> registration("groups", "guards and labels a group of units");

}  // namespace
