// Opens a source with one more row in the table of formats, and saves what it finds: bundle SRC DST
//
// The row is a made-up format that is a folder. Its file "bundle.txt" has a line for each member,
// and a member is a tensor file of any format. The Python tests put it in each kind of store.
#include <tenfold/tenfold.h>

#include <iostream>
#include <sstream>

#include "core/text.h"
#include "open/opener.h"

namespace {

using namespace tenfold;

bool detect_bundle(const stores::Store& folder) { return folder.holds("bundle.txt"); }

Archive read_bundle(const formats::ReadContext& context) {
  const SourcePtr list = context.folder()->open("bundle.txt");
  std::istringstream lines(
      std::string(as_text(context.read_header(*list, 0, list->size()).bytes())));
  Archive archive;
  for (std::string member; std::getline(lines, member);) {
    for (const auto& [name, tensor] : context.read_member(member))
      context.add(archive, (member + ':').append(name), tensor);
  }
  return archive;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  std::vector<formats::Format> table{
      {.id = "bundle", .detect_folder = detect_bundle, .read_folder = read_bundle}};
  table.insert(table.end(), formats::readers().begin(), formats::readers().end());
  const Archive archive = opening::Opener(table).open(argv[1], {});
  save(archive, argv[2]);
  std::cout << archive.format();
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
