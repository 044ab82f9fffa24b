#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "io/memory.h"

namespace tenfold::io {

/// Makes many small shared objects side by side, at one allocation for each page of them. A page
/// lives for as long as any of its objects is used.
template <class T>
class Pool {
 public:
  /// `expected` is about how many objects there will be.
  explicit Pool(std::size_t expected)
      : per_page_(std::clamp<std::size_t>(expected, 1, largest_page / sizeof(T))) {}

  /// Whether the next object will be the first of a page.
  bool starts_page() const { return !page_ || page_->count == per_page_; }

  template <class... Arguments>
  std::shared_ptr<T> make(Arguments&&... arguments) {
    if (starts_page()) page_ = std::make_shared<Page>(allocate(per_page_ * sizeof(T)));
    T* const made =
        std::construct_at(page_->objects() + page_->count, std::forward<Arguments>(arguments)...);
    ++page_->count;
    return {page_, made};
  }

 private:
  static constexpr std::size_t largest_page = 8 << 20;

  struct Page {
    explicit Page(Block block) : memory(std::move(block)) {}
    Page(const Page&) = delete;
    Page& operator=(const Page&) = delete;
    ~Page() { std::destroy_n(objects(), count); }

    T* objects() const { return reinterpret_cast<T*>(memory.data.get()); }

    Block memory;
    std::size_t count = 0;
  };

  std::size_t per_page_;
  std::shared_ptr<Page> page_;
};

}  // namespace tenfold::io
