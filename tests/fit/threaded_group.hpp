/// A group whose ranks are threads.
#pragma once

#include <barrier>
#include <functional>
#include <thread>
#include <vector>

#include <tenon/fit/group.hpp>

namespace support {

class Threaded final : public tenon::Group {
 public:
  static void run(int size, const std::function<void(Group&)>& body) {
    std::barrier<> barrier(size);
    std::vector<std::vector<double>> parts(size);
    std::vector<std::jthread> threads;
    for (int rank = 0; rank < size; ++rank) {
      threads.emplace_back([&, rank] {
        Threaded group(rank, barrier, parts);
        body(group);
      });
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(parts_.size()); }

  void sum(std::span<double> values) override {
    parts_[rank_].assign(values.begin(), values.end());
    barrier_.arrive_and_wait();
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = 0;
      for (const auto& part : parts_) values[i] += part.at(i);
    }
    barrier_.arrive_and_wait();
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    std::vector<double> values;
    for (const std::byte byte : bytes) values.push_back(rank_ == root ? std::to_integer<int>(byte) : 0);
    sum(values);
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(static_cast<int>(values[i]));
  }

 private:
  Threaded(int rank, std::barrier<>& barrier, std::vector<std::vector<double>>& parts)
      : rank_(rank), barrier_(barrier), parts_(parts) {}

  int rank_;
  std::barrier<>& barrier_;
  std::vector<std::vector<double>>& parts_;
};

}  // namespace support
