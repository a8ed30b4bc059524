// What each unit of a group would see if it were compiled alone.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/SourceManager.h>

#include <map>
#include <set>
#include <vector>

using namespace clang;
using File = const FileEntry*;

inline bool someoneLeaves = false;

// Prints a line for the driver, once for each unit and kind.
inline void report(const std::string& kind, int unit, const llvm::Twine& why) {
  static std::set<std::pair<std::string, int>> said;
  someoneLeaves |= kind == "leave";
  if (said.insert({kind, unit}).second) {
    llvm::outs() << "tvm-repro " << kind << " " << unit << " " << why << "\n";
    llvm::outs().flush();
  }
}

class Sight {
 public:
  explicit Sight(SourceManager& sources) : sources(sources) {}

  SourceManager& sources;
  std::vector<File> units;

  int current() const { return int(units.size()) - 1; }

  File fileOf(SourceLocation place) const {
    if (place.isInvalid()) return nullptr;
    return sources.getFileEntryForID(sources.getFileID(sources.getExpansionLoc(place)));
  }

  // The unit whose own file this is, or -1 for a header.
  int unitOf(File file) const {
    auto found = std::find(units.begin(), units.end(), file);
    return found == units.end() ? -1 : int(found - units.begin());
  }

  bool sees(int unit, File file) const { return !file || seen[unit].count(file); }

  bool sees(int unit, const Decl* decl) const {
    for (const Decl* each : decl->redecls()) {
      if (sees(unit, fileOf(each->getLocation())) || each->isImplicit() && isa<FunctionDecl>(each)) return true;
    }
    return false;
  }

  // Whether no other file declares it.
  bool isPrivate(const Decl* decl, File file) const {
    for (const Decl* each : decl->redecls()) {
      if (fileOf(each->getLocation()) != file) return false;
    }
    return true;
  }

  // From now on, lookups find it only in the units that include its file. This suits functions and all
  // kinds of `using`. A type cannot be hidden, since declaring it again would make it another type.
  void confine(NamedDecl* decl) { confined[fileOf(decl->getLocation())].push_back(decl); }

  void startUnit(File file) {
    for (auto& [holder, decls] : confined) {
      if (!sees(current(), holder)) continue;
      for (NamedDecl* decl : decls) {
        // A later declaration may have taken its place in the table, and only what is there can be removed.
        decl->getDeclContext()->makeDeclVisibleInContext(decl);
        decl->getLexicalDeclContext()->removeDecl(decl);
      }
    }
    units.push_back(file);
    seen.push_back({file});
  }

  // Most templates are instantiated after the last unit, and must find the functions of their own.
  void showEverything() {
    for (auto& [holder, decls] : confined) {
      if (!sees(current(), holder)) show(decls);
    }
  }

  // Also called for a header that an earlier unit has read, and that is skipped now.
  void include(File from, File file) {
    includes[from].insert(file);
    reveal(file);
  }

 private:
  static void show(const std::vector<NamedDecl*>& decls) {
    for (Decl* decl : decls) decl->getLexicalDeclContext()->addDecl(decl);
  }

  void reveal(File file) {
    if (!seen.back().insert(file).second) return;
    show(confined[file]);
    for (File next : includes[file]) reveal(next);
  }

  std::vector<std::set<File>> seen;
  std::map<File, std::set<File>> includes;
  std::map<File, std::vector<NamedDecl*>> confined;
};
