#include "results/attribution/hangs/dump_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <vector>

#include "results/model/json.hpp"

namespace mndiag::attribution {
namespace {

[[noreturn]] void throw_too_much() {
  throw MalformedData("it is past the limit of 32 MiB or a million values; record fewer collectives");
}

// The machine that Python's pickletools describes, without the parts that reach outside it.
class PickleMachine {
 public:
  explicit PickleMachine(std::string_view bytes) : rest_(bytes) {}

  DumpData run(std::string_view left_out) {
    for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0]) {
      if (!make_scalar(opcode) && !make_container(opcode) && !use_memo(opcode))
        throw MalformedData(fmt::format("its pickle holds more than plain data (instruction 0x{:02x})",
                                        static_cast<unsigned char>(opcode)));
    }
    return expand(top(), left_out, 0);
  }

 private:
  using Index = std::uint32_t;
  enum class Kind : std::uint8_t { none, boolean, integer, real, text, list, dictionary };
  struct Value {
    Kind kind = Kind::none;
    std::int64_t number = 0;
    std::string_view text;
    std::vector<Index> items;  // A dictionary's keys and values in turn.
  };

  static void require(bool holds) {
    if (!holds) throw MalformedData("its pickle is damaged or cut short");
  }

  std::string_view take(std::uint64_t count) {
    require(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  // Least significant byte first. Of a longer number, the lowest eight bytes.
  std::uint64_t take_unsigned(std::uint64_t size) {
    const std::string_view bytes = take(size);
    std::uint64_t number = 0;
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
      number = number << 8U | static_cast<unsigned char>(*byte);
    return number;
  }

  std::int64_t take_signed(std::uint64_t size) {
    const auto spare = static_cast<unsigned>(size == 0 || size >= 8 ? 0 : 64 - 8 * size);
    return static_cast<std::int64_t>(take_unsigned(size) << spare) >> spare;
  }

  void push(Index index) {
    if (++references_ > 8 * max_dump_values) throw_too_much();
    stack_.push_back(index);
  }

  bool push_new(Value value) {
    if (values_.size() == max_dump_values) throw_too_much();
    push(static_cast<Index>(values_.size()));
    values_.push_back(std::move(value));
    return true;
  }

  [[nodiscard]] Index top() const {
    require(!stack_.empty());
    return stack_.back();
  }

  std::vector<Index> pop(std::size_t count) {
    require(count <= stack_.size());
    std::vector<Index> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<Index> pop_to_mark() {
    require(!marks_.empty());
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  bool extend(Kind kind, const std::vector<Index>& items) {
    Value& container = values_[top()];
    require(container.kind == kind && (kind == Kind::list || items.size() % 2 == 0));
    container.items.insert(container.items.end(), items.begin(), items.end());
    return true;
  }

  bool make_scalar(char opcode) {
    const auto text = [&](int size) { return push_new({Kind::text, 0, take(take_unsigned(size))}); };
    const auto integer = [&](auto number) {
      return push_new({Kind::integer, static_cast<std::int64_t>(number)});
    };
    switch (opcode) {
      case '\x80': return !take(1).empty();  // The protocol's number.
      case '\x95': return !take(8).empty();  // A frame's length.
      case 'N': return push_new({});
      case '\x88':
      case '\x89': return push_new({Kind::boolean, opcode == '\x88' ? 1 : 0});
      case 'K': return integer(take_unsigned(1));
      case 'M': return integer(take_unsigned(2));
      case 'J': return integer(take_signed(4));
      case '\x8a': return integer(take_signed(take_unsigned(1)));
      case 'G': return push_new({Kind::real, static_cast<std::int64_t>(__builtin_bswap64(take_unsigned(8)))});
      case '\x8c': return text(1);
      case 'X': return text(4);
      default: return false;
    }
  }

  bool make_container(char opcode) {
    switch (opcode) {
      case '(':
        if (marks_.size() == max_dump_values) throw_too_much();
        marks_.push_back(stack_.size());
        return true;
      case '}': return push_new({Kind::dictionary});
      case ']':
      case ')': return push_new({Kind::list});
      case '\x85':
      case '\x86':
      case '\x87': return push_new({.kind = Kind::list, .items = pop(opcode - '\x84')});
      case 't': return push_new({.kind = Kind::list, .items = pop_to_mark()});
      case 'a': return extend(Kind::list, pop(1));
      case 'e': return extend(Kind::list, pop_to_mark());
      case 's': return extend(Kind::dictionary, pop(2));
      case 'u': return extend(Kind::dictionary, pop_to_mark());
      default: return false;
    }
  }

  bool use_memo(char opcode) {
    if (opcode == 'h' || opcode == 'j') {
      const std::uint64_t slot = take_unsigned(opcode == 'h' ? 1 : 4);
      require(slot < memo_.size() && memo_[slot] < values_.size());
      push(memo_[slot]);
      return true;
    }
    if (opcode != 'q' && opcode != 'r' && opcode != '\x94') return false;
    const std::uint64_t slot = opcode == '\x94' ? memo_.size() : take_unsigned(opcode == 'q' ? 1 : 4);
    if (slot >= max_dump_values) throw_too_much();
    if (slot >= memo_.size()) memo_.resize(slot + 1, ~Index{0});
    memo_[slot] = top();
    return true;
  }

  // A value may be referred to many times, and from within itself, so what it expands to is counted too.
  DumpData expand(Index index, std::string_view left_out, int depth) {
    constexpr int deepest = 16;
    const Value& value = values_[index];
    expanded_bytes_ += value.text.size();
    if (++expanded_ > max_dump_values || expanded_bytes_ > max_dump_bytes) throw_too_much();
    require(depth < deepest);
    switch (value.kind) {
      case Kind::none: return nullptr;
      case Kind::boolean: return value.number != 0;
      case Kind::integer: return value.number;
      case Kind::real: return std::bit_cast<double>(value.number);
      case Kind::text: return value.text;
      default: break;
    }
    DumpData data = value.kind == Kind::list ? DumpData::array() : DumpData::object();
    for (auto item = value.items.begin(); item != value.items.end(); ++item) {
      DumpData element = expand(*item, left_out, depth + 1);
      if (value.kind == Kind::list) {
        data.push_back(std::move(element));
      } else if (++item; element.is_string() && element.get_ref<const std::string&>() != left_out) {
        data[element.get<std::string>()] = expand(*item, left_out, depth + 1);
      }
    }
    return data;
  }

  std::string_view rest_;
  std::deque<Value> values_;
  std::vector<Index> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Index> memo_;
  std::size_t references_ = 0;
  std::size_t expanded_ = 0;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace

DumpData parse_json_dump(std::string_view text) {
  // Not those within text, of which a large group's list of ranks has thousands.
  std::size_t values = 0;
  bool in_text = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\')
      ++at;
    else if (text[at] == '"')
      in_text = !in_text;
    else if (!in_text && (text[at] == ',' || text[at] == '[' || text[at] == '{'))
      ++values;
  }
  if (text.size() > max_dump_bytes || values > max_dump_values) throw_too_much();
  DumpData data = DumpData::parse(text, nullptr, false);
  if (data.is_discarded()) throw MalformedData("its JSON is damaged or cut short");
  return data;
}

DumpData parse_pickle(std::string_view bytes, std::string_view left_out) {
  if (bytes.size() > max_dump_bytes) throw_too_much();
  return PickleMachine(bytes).run(left_out);
}

}  // namespace mndiag::attribution
