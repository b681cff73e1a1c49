// --dump: clientK.before has the client's tiles one after another, and clientK.after its share, as raw elements.
#pragma once

#include <string>

#include "device.hpp"

namespace matsum {

class Dump {
 public:
  Dump(std::string directory, const Plan& plan, Device& device);
  // The slot's window has finished, and no later one has started.
  void add(unsigned slot, const Window& window);

 private:
  std::string path(std::uint32_t client, const char* when) const;

  std::string directory_;
  Plan plan_;
  Device& device_;
};

}  // namespace matsum
