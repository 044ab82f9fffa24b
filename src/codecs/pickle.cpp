// A pickle is a program for a stack machine. Its opcodes push values, gather the values above a
// mark into containers, and save or recall objects in numbered slots, called the memo. `Machine`
// runs that program, but where Python would import a name or call it, it only makes an `Object`
// that records the request. Objects live in an arena that the `Pickle` owns, so they can refer to
// each other freely. Their number and the bytes read are both limited, as the file is untrusted.
#include "codecs/pickle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "codecs/pickle_opcodes.h"
#include "codecs/pickle_text.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/scanner.h"
#include "io/source.h"

namespace tenfold::codecs::pickle {

const Object* Object::find(std::string_view key) const {
  for (std::size_t i = 0; has_pairs && i < items.size(); i += 2) {
    if (items[i]->is(key)) return items[i + 1];
  }
  return nullptr;
}

const Object* Object::attribute(std::string_view name) const {
  if (state == nullptr) return nullptr;
  const bool has_slots = state->kind == Kind::tuple && state->items.size() == 2;
  const Object* value = (has_slots ? state->items[1] : state)->find(name);
  return value != nullptr && value->kind != Kind::none ? value : nullptr;
}

const Object& Object::at(std::string_view name) const {
  const Object* value = attribute(name);
  if (value == nullptr) reject("the pickle has an object without its {}", name);
  return *value;
}

Shape Object::as_shape() const {
  Shape shape;
  const Object& tuple = called() == "torch.Size" ? *arguments->as_sequence(1)[0] : *this;
  shape.reserve(tuple.items.size());
  for (const Object* each : tuple.as_sequence()) {
    if (each->as_int() < 0) reject("it has a length or stride of {}", each->as_int());
    shape.push_back(static_cast<std::uint64_t>(each->as_int()));
  }
  return shape;
}

std::int64_t Object::as_int() const {
  if (kind != Kind::integer && kind != Kind::boolean)
    reject("the pickle has something else where an integer belongs");
  return number;
}

double Object::as_real() const {
  return kind == Kind::real ? std::bit_cast<double>(number) : static_cast<double>(as_int());
}

std::span<const Object* const> Object::as_sequence(std::size_t least) const {
  if ((kind != Kind::tuple && kind != Kind::list) || items.size() < least)
    reject("the pickle has something else where a tuple of {} or more items belongs", least);
  return items;
}

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::uint64_t offset, std::uint64_t max_bytes)
      : pickle_(pickle),
        scanner_(*pickle.source_, offset, max_bytes),
        most_objects_(std::clamp<std::uint64_t>(max_bytes / 32, 1 << 16, 0xffffffff)) {}

  void run() {
    for (Op op = scanner_.read<Op>(); op != Op::stop; op = scanner_.read<Op>()) {
      if (!scalar(op) && !container(op) && !reference(op) && !textual(op))
        reject(
            "the pickle has the opcode {:#04x} at byte {}, which is not one that checkpoints use",
            static_cast<unsigned>(op), scanner_.position() - 1);
    }
    pickle_.root_ = pop();
    pickle_.end_ = scanner_.position();
  }

 private:
  /// Runs `op` if it pushes None, a boolean, a number or a string. Returns whether it did.
  bool scalar(Op op) {
    switch (op) {
      case Op::none:
        push(Kind::none);
        break;
      case Op::newtrue:
      case Op::newfalse:
        push(Kind::boolean).number = op == Op::newtrue ? 1 : 0;
        break;
      case Op::binint1:
        push_small(scanner_.read<std::uint8_t>());
        break;
      case Op::binint2:
        push(Kind::integer).number = scanner_.read<std::uint16_t>();
        break;
      case Op::binint:
        push(Kind::integer).number = scanner_.read<std::int32_t>();
        break;
      case Op::long1:
        push_long(scanner_.read<std::uint8_t>());
        break;
      case Op::long4:
        push_long(scanner_.read<std::uint32_t>());
        break;
      case Op::binfloat:
        push(Kind::real).number =
            static_cast<std::int64_t>(__builtin_bswap64(scanner_.read<std::uint64_t>()));
        break;
      case Op::short_binunicode:
        push_string(Kind::text, scanner_.read<std::uint8_t>());
        break;
      case Op::binunicode:
        push_string(Kind::text, scanner_.read<std::uint32_t>());
        break;
      case Op::binunicode8:
        push_string(Kind::text, scanner_.read<std::uint64_t>());
        break;
      case Op::short_binbytes:
        push_string(Kind::bytes, scanner_.read<std::uint8_t>());
        break;
      case Op::binbytes:
        push_string(Kind::bytes, scanner_.read<std::uint32_t>());
        break;
      case Op::binbytes8:
      case Op::bytearray8:
        push_string(Kind::bytes, scanner_.read<std::uint64_t>());
        break;
      case Op::short_binstring:
        push_string(Kind::old_string, scanner_.read<std::uint8_t>());
        break;
      case Op::binstring:
        push_string(Kind::old_string, scanner_.read<std::uint32_t>());
        break;
      default:
        return false;
    }
    return true;
  }

  /// Runs `op` if it builds a container or rearranges the stack. Returns whether it did.
  bool container(Op op) {
    switch (op) {
      case Op::mark:
        marks_.push_back(stack_.size());
        break;
      case Op::empty_tuple:
        push(Kind::tuple);
        break;
      case Op::empty_list:
        push(Kind::list);
        break;
      case Op::empty_set:
        push(Kind::set);
        break;
      case Op::empty_dict:
        push(Kind::dict).has_pairs = true;
        break;
      case Op::tuple1:
        collect(Kind::tuple, last(1));
        break;
      case Op::tuple2:
        collect(Kind::tuple, last(2));
        break;
      case Op::tuple3:
        collect(Kind::tuple, last(3));
        break;
      case Op::tuple:
        collect(Kind::tuple, marked());
        break;
      case Op::list:
        collect(Kind::list, marked());
        break;
      case Op::dict:
        collect(Kind::dict, marked());
        break;
      case Op::frozenset:
        collect(Kind::frozenset, marked());
        break;
      case Op::append:
        extend(last(1), false);
        break;
      case Op::appends:
      case Op::additems:
        extend(marked(), false);
        break;
      case Op::setitem:
        extend(last(2), true);
        break;
      case Op::setitems:
        extend(marked(), true);
        break;
      case Op::pop_mark:
        stack_.resize(marked());
        break;
      case Op::pop:
        stack_.resize(!marks_.empty() && marks_.back() == stack_.size() ? marked() : last(1));
        break;
      case Op::dup:
        stack_.push_back(stack_[last(1)]);
        break;
      default:
        return false;
    }
    return true;
  }

  /// Runs `op` if it concerns framing, the memo, a global, a call or a persistent id. Returns
  /// whether it did.
  bool reference(Op op) {
    switch (op) {
      case Op::proto:
        if (const unsigned version = scanner_.read<std::uint8_t>(); version > 5)
          fail(ErrorKind::unsupported, "pickle protocol {} is unknown", version);
        break;
      case Op::frame:
        scanner_.skip(8);
        break;
      case Op::binput:
        remember(scanner_.read<std::uint8_t>());
        break;
      case Op::long_binput:
        remember(scanner_.read<std::uint32_t>());
        break;
      case Op::memoize:
        remember(memo_.size());
        break;
      case Op::binget:
        recall(scanner_.read<std::uint8_t>());
        break;
      case Op::long_binget:
        recall(scanner_.read<std::uint32_t>());
        break;
      case Op::global: {
        const std::string module = line();
        push_global(module, line());
        break;
      }
      case Op::stack_global: {
        const std::string name = short_text(*pop());
        push_global(short_text(*pop()), name);
        break;
      }
      case Op::reduce:
      case Op::newobj:
        call();
        break;
      case Op::newobj_ex: {
        const Object* keywords = pop();
        Object& result = call();
        if (result.kind == Kind::call && keywords->has_pairs && !keywords->items.empty())
          copy_items(*keywords, result);
        break;
      }
      case Op::obj:
        collect(Kind::tuple, std::min(marked() + 1, stack_.size()));
        call();
        break;
      case Op::build: {
        const Object* state = pop();
        if (Object& built = *stack_[last(1)]; built.kind == Kind::call) built.state = state;
        break;
      }
      case Op::binpersid:
        push_persistent();
        break;
      default:
        return false;
    }
    return true;
  }

  /// Runs `op` if its argument is a line of text, as in protocol 0. Returns whether it did.
  bool textual(Op op) {
    switch (op) {
      case Op::int_:
      case Op::long_:
        push_decimal(line());
        break;
      case Op::float_:
        push(Kind::real).number = std::bit_cast<std::int64_t>(from_float(line()));
        break;
      case Op::string: {
        const std::string literal = line();
        std::string_view rest = literal;
        push_decoded(Kind::old_string, take_quoted(rest));
        break;
      }
      case Op::unicode:
        push_decoded(Kind::text, from_raw_unicode(line()));
        break;
      case Op::put:
        remember(slot_in(line()));
        break;
      case Op::get:
        recall(slot_in(line()));
        break;
      case Op::inst: {
        collect(Kind::tuple, marked());
        const std::string module = line();
        push_global(module, line());
        std::swap(stack_.back(), stack_[last(2)]);
        call();
        break;
      }
      case Op::persid: {
        const std::string id = line();
        std::string_view rest = id;
        id.starts_with('(') ? push_repr(rest, 0) : push_decoded(Kind::text, id);
        push_persistent();
        break;
      }
      default:
        return false;
    }
    return true;
  }

  /// Protocol 0 has only text for a persistent id, so a tuple there is written as Python prints it.
  /// This takes one such value off the front of `text`, and pushes it.
  void push_repr(std::string_view& text, unsigned depth) {
    const auto skip = [&](std::string_view start) {
      const bool is_there = text.starts_with(start);
      if (is_there) text.remove_prefix(start.size());
      return is_there;
    };
    if (depth < 2 && skip("(")) {
      const std::size_t first = stack_.size();
      while (!skip(")")) {
        push_repr(text, depth + 1);
        if (!skip(", ")) skip(",");
      }
      collect(Kind::tuple, first);
    } else if (skip("None")) {
      push(Kind::none);
    } else if (skip("<class ")) {
      push(Kind::global).string = keep(fmt::format("{:.512}", printable(take_quoted(text))));
      skip(">");
    } else if (skip("u") || text.starts_with('\'') || text.starts_with('"')) {
      push_decoded(Kind::text, take_quoted(text));
    } else {
      const std::string_view digits = text.substr(0, text.find_first_of(",)"));
      push_decimal(digits);
      skip(digits);
    }
  }

  void push_persistent() {
    pickle_.persistent_ids_.push_back(pop());
    push(Kind::persistent).callee = pickle_.persistent_ids_.back();
  }

  Object& push(Kind kind) {
    if (pickle_.count_ == most_objects_)
      fail(ErrorKind::limit, "the pickle has more objects than the limit of {}", most_objects_);
    void* memory = pickle_.arena_.allocate(sizeof(Object), alignof(Object));
    // The arena owns all that an object holds, so none is ever destroyed.
    return *stack_.emplace_back(new (memory) Object{
        .kind = kind, .id = pickle_.count_++, .items = Object::Items(&pickle_.arena_)});
  }

  /// Pushes an integer below 256. Equal ones share an object, since shapes repeat them often.
  void push_small(std::uint8_t number) {
    Object*& shared = small_integers_.at(number);
    if (shared != nullptr) return stack_.push_back(shared);
    shared = &push(Kind::integer);
    shared->number = number;
  }

  void push_decimal(std::string_view digits) {
    if (digits == "00" || digits == "01") {
      push(Kind::boolean).number = digits == "01" ? 1 : 0;
      return;
    }
    const std::string bytes = from_decimal(digits);
    bytes.size() > 8 ? push_decoded(Kind::long_integer, bytes) : push_integer(bytes_of(bytes));
  }

  void push_long(std::uint64_t size) {
    size > 8 ? push_string(Kind::long_integer, size) : push_integer(scanner_.take(size));
  }

  void push_integer(std::span<const std::byte> bytes) {
    std::int64_t& number = push(Kind::integer).number;
    number = !bytes.empty() && bytes.back() >= std::byte{0x80} ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(&number));
  }

  void push_decoded(Kind kind, std::string_view bytes) {
    Object& object = push(kind);
    object.number = ~static_cast<std::int64_t>(pickle_.decoded_strings_.size());
    object.size = bytes.size();
    object.string =
        as_text(pickle_.decoded_strings_.emplace_back(Buffer::copy_of(bytes_of(bytes))).bytes());
  }

  static std::size_t slot_in(std::string_view digits) {
    std::size_t slot = 0;
    if (std::from_chars(digits.begin(), digits.end(), slot).ec != std::errc())
      reject("the pickle's memo has no slot {}", quote(digits));
    return slot;
  }

  std::string_view keep(std::string_view text) {
    auto* copy = static_cast<char*>(pickle_.arena_.allocate(text.size() + 1, 1));
    return {copy, std::ranges::copy(text, copy).out};
  }

  void push_string(Kind kind, std::uint64_t size) {
    constexpr std::uint64_t longest_kept = 16 << 10;
    Object& object = push(kind);
    object.number = static_cast<std::int64_t>(scanner_.position());
    object.size = size;
    if (size <= longest_kept) {
      object.string = keep(as_text(scanner_.take(size)));
    } else {
      scanner_.skip(size);
    }
  }

  void push_global(std::string_view module, std::string_view name) {
    push(Kind::global).string = keep(
        fmt::format("{:.256}.{:.256}", printable(module == "__builtin__" ? "builtins" : module),
                    printable(name)));
    pickle_.imports_.emplace(stack_.back()->string);
  }

  static std::string short_text(const Object& object) {
    if (object.kind != Kind::text)
      reject("the pickle names a global with something that is not text");
    return std::string(object.string);
  }

  std::string line() {
    std::string text;
    for (char c = scanner_.read<char>(); c != '\n'; c = scanner_.read<char>()) text += c;
    return text;
  }

  /// Returns where the top `count` items start on the stack. They must all be above the last mark.
  std::size_t last(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count)
      reject("the pickle takes more from its stack than it put there");
    return stack_.size() - count;
  }

  /// Removes the last mark, and returns where the items above it start on the stack.
  std::size_t marked() {
    if (marks_.empty()) reject("the pickle ends a list of items that it never began");
    const std::size_t first = marks_.back();
    marks_.pop_back();
    return first;
  }

  Object* pop() {
    Object* top = stack_[last(1)];
    stack_.pop_back();
    return top;
  }

  /// Replaces the stack's items from `first` on with a new container that holds them.
  void collect(Kind kind, std::size_t first) {
    Object& made = push(kind);
    stack_.pop_back();
    move_items(made, first, kind == Kind::dict);
    stack_.push_back(&made);
  }

  /// Moves the stack's items from `first` on into the object just below them.
  void extend(std::size_t first, bool pairs) {
    last(stack_.size() - first + 1);
    Object& target = *stack_[first - 1];
    const bool is_free = target.kind == Kind::call && target.items.empty();
    if (target.kind < Kind::list || target.kind > Kind::call ||
        (!is_free && target.has_pairs != pairs))
      reject("the pickle puts items into something that cannot take them");
    move_items(target, first, pairs);
  }

  void move_items(Object& target, std::size_t first, bool pairs) {
    if (pairs && (stack_.size() - first) % 2 != 0) reject("the pickle has a key without a value");
    target.has_pairs = pairs;
    target.items.insert(target.items.end(), stack_.begin() + static_cast<std::ptrdiff_t>(first),
                        stack_.end());
    stack_.resize(first);
  }

  Object& call() {
    const Object* arguments = pop();
    const Object* callee = pop();
    if (arguments->kind != Kind::tuple)
      reject("the pickle has a call whose arguments are not a tuple");
    const std::string_view name = callee->kind == Kind::global ? callee->string : "";
    if (name.starts_with("dill.")) {
      if (const auto type = class_by_dill(name, arguments->items); !type.empty()) {
        push(Kind::global).string = keep(type);
        return *stack_.back();
      }
    }
    Object& result = push(Kind::call);
    result.callee = callee;
    result.arguments = arguments;
    if ((name == "copy_reg._reconstructor" || name == "copyreg._reconstructor") &&
        arguments->items.size() == 3)
      as_in_protocol_2(result);
    return result;
  }

  /// The name of the class that a call to dill stands for; empty for any other call. dill pickles
  /// Python's own types, and the classes of a script, as such calls.
  static std::string class_by_dill(std::string_view function, const Object::Items& arguments) {
    const bool is_own = function.ends_with("._load_type");
    const std::size_t position = is_own ? 0 : 1;
    if ((!is_own && !function.ends_with("._create_type") &&
         !function.ends_with("._create_namedtuple")) ||
        arguments.size() <= position)
      return "";
    const Object& name = *arguments[function.ends_with("tuple") ? 0 : position];
    return fmt::format("{}.{:.256}", is_own ? "builtins" : "__main__", printable(name.string));
  }

  /// Before protocol 2, an instance is `_reconstructor(its class, a built-in base, its value as
  /// that base)`. This makes it a call to the class, so that all protocols give the same names.
  void as_in_protocol_2(Object& instance) {
    const Object* value = instance.arguments->items[2];
    instance.callee = instance.arguments->items[0];
    Object& arguments = push(Kind::tuple);
    stack_.pop_back();
    instance.arguments = value->kind == Kind::tuple ? value : &arguments;
    if (value->kind == Kind::dict || value->kind == Kind::list) {
      copy_items(*value, instance);
    } else if (value->kind != Kind::none) {
      arguments.items.push_back(value);
    }
  }

  /// One container can be given to many calls, so the copies are counted as objects are.
  void copy_items(const Object& from, Object& to) {
    copied_items_ += from.items.size();
    if (copied_items_ > most_objects_)
      fail(ErrorKind::limit, "the pickle has more objects than the limit of {}", most_objects_);
    to.has_pairs = from.has_pairs;
    to.items = from.items;
  }

  void remember(std::size_t slot) {
    // Writers number from 0 or 1, and optimisers leave gaps; no slot is past the bytes read.
    if (slot > scanner_.position() + 0xffff || slot > most_objects_)
      reject("the pickle's memo skips to slot {}", slot);
    if (slot >= memo_.size()) memo_.resize(slot + 1);
    memo_[slot] = stack_[last(1)];
  }

  void recall(std::size_t slot) {
    if (slot >= memo_.size() || memo_[slot] == nullptr)
      reject("the pickle refers to slot {} of its memo, which is empty", slot);
    stack_.push_back(memo_[slot]);
  }

  Pickle& pickle_;
  io::Scanner scanner_;
  std::uint64_t most_objects_;
  std::uint64_t copied_items_ = 0;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Object*> memo_;
  std::array<Object*, 256> small_integers_{};
};

Pickle::Pickle(SourcePtr source, std::uint64_t offset, std::uint64_t max_bytes)
    : source_(std::move(source)) {
  Machine(*this, offset, max_bytes).run();
}

bool starts_as_pickle(const SourcePtr& source, std::string_view head) try {
  if (head.starts_with('\x80')) return head.size() > 1 && head[1] >= 2 && head[1] <= 5;
  // Protocols 0 and 1 have no mark, so the first opcodes are tried.
  if (head.empty() || std::string_view("(}]c").find(head[0]) == std::string_view::npos)
    return false;
  return Pickle(source, 0, head.size()).object_count() != 0;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::limit && error.kind() != ErrorKind::invalid_file &&
      error.kind() != ErrorKind::unsupported && error.kind() != ErrorKind::invalid_argument)
    throw;
  return error.kind() == ErrorKind::limit;
}

SourcePtr Pickle::source_of(const Object& string) const {
  if (string.number < 0)
    return make_source(decoded_strings_[static_cast<std::size_t>(~string.number)]);
  return io::subrange(source_, static_cast<std::uint64_t>(string.number), string.size);
}

std::string Pickle::text(const Object& string) const {
  if (string.string.size() >= string.size) return std::string(string.string);
  return std::string(as_text(io::fetch(*source_of(string), 0, string.size).bytes()));
}

}  // namespace tenfold::codecs::pickle
