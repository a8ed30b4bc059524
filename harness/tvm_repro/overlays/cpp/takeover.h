// What the stand-ins for TVM's registering functions share.
#include <functional>
#include <set>
#include <string>
#include <vector>

// What has happened while the overlay's static initialisers ran.
struct Loading {
  bool over = false;
  std::string log;
  std::set<std::string> claimed;
  std::vector<std::function<void()>> at_end;
};

Loading& loading();

// Whether an entry may be written: it is free, or the wheel's and not yet replaced.
extern "C" bool overlay_claim(const std::string& entry, bool taken);
