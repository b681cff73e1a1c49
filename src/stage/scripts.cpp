#include "stage/scripts.hpp"

#include "base/shell_library.hpp"
#include "embedded/stage_absent.hpp"
#include "embedded/stage_build.hpp"
#include "embedded/stage_cache.hpp"
#include "embedded/stage_collect.hpp"
#include "embedded/stage_deliver.hpp"
#include "embedded/stage_fetch.hpp"
#include "embedded/stage_lend.hpp"
#include "embedded/stage_list.hpp"
#include "embedded/stage_move.hpp"
#include "embedded/stage_path.hpp"
#include "embedded/stage_prune.hpp"
#include "embedded/stage_room.hpp"
#include "embedded/stage_seal.hpp"
#include "embedded/stage_witness.hpp"

namespace cjs {

std::string stage_script(std::string_view commands) {
  using namespace embedded;
  // Never destroyed: transfers go on until the process ends.
  static const ShellLibrary& library = *new ShellLibrary{
      stage_absent, stage_build, stage_cache, stage_collect, stage_deliver, stage_fetch, stage_lend,
      stage_list,   stage_move,  stage_path,  stage_prune,   stage_room,    stage_seal,  stage_witness};
  return library.script(commands);
}

}  // namespace cjs
