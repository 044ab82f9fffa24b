#include "codecs/cbor.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/zt/vocabulary.h"
#include "formats/zt/zt.h"

namespace tenfold::formats::zt {

std::string content_digest(const Archive& archive, codecs::Algorithm algorithm,
                           const Execution& execution) {
  const auto labelled = [&](const std::string& hex) {
    return fmt::format("{}:{}", to_string(algorithm), hex);
  };
  const std::span entries(archive.begin(), archive.end());
  std::uint64_t total = 0;
  for (const auto& entry : entries) total += entry.tensor.nbytes();

  Value::Map objects(entries.size());
  io::Job job(execution, total);
  job.for_each(entries.size(), [&](std::size_t i) {
    in_tensor(entries[i].name, [&] {
      const auto [record, sources] = to_object(entries[i].name, entries[i].tensor);
      Value::Map parts;
      for (const PartRecord& part : record.parts) {
        Value::Map fields{
            {"dtype", part.dtype},
            {"digest", labelled(codecs::digest_of(*sources[parts.size()], algorithm, &job))}};
        if (part.type) fields.emplace_back("type", *part.type);
        parts.emplace_back(part.name, std::move(fields));
      }
      Value::Map fields{{"shape", Value::Array(record.shape.begin(), record.shape.end())},
                        {"layout", record.layout},
                        {"parts", std::move(parts)}};
      if (!record.attributes.empty())
        fields.emplace_back("attributes",
                            Value::Map(record.attributes.begin(), record.attributes.end()));
      objects[i] = {record.name, std::move(fields)};
    });
  });
  const auto hasher = codecs::Hasher::start(algorithm);
  hasher->update(
      bytes_of(codecs::cbor::encode(Value::Array{"zt.content/1", std::move(objects)}, 256)));
  return labelled(hasher->finish());
}

}  // namespace tenfold::formats::zt
