// What each pipeline has put in its output directory, and from what. It outlasts the runs. Not thread-safe.
#pragma once

#include <optional>

#include "pipeline/spec.hpp"
#include "store/sqlite.hpp"

namespace cjs::pipeline {

// A file or directory in the output. Names and paths are from there.
struct Product {
  std::string name;
  std::string item;
  std::string path;  // not its name, if a file of the user's had that
  std::string stamp;
  std::string digest;
  bool operator==(const Product&) const = default;
};

struct Result {
  std::string item;
  std::string recipe;  // see recipe_of(); empty: it must be computed again
  std::string stamp;   // of its input; empty: only the digest tells
  std::string digest;
  std::vector<Product> products;
  bool operator==(const Result&) const = default;
};

// Runs of one file into one output directory share their results.
class ResultStore {
 public:
  ResultStore(Database& database, const Spec& spec);

  std::optional<Result> result(const std::string& item);
  std::vector<std::string> items();
  std::optional<Product> product(const std::string& name);
  // An item that loses a product to this one must be computed again.
  void put(const Result& result);
  void forget(const std::string& item);
  void outdate(const std::string& item);

  // Each file of the last run's code, with its digest.
  StringMap code();
  void set_code(const StringMap& files);

  // What each item's last try printed. With no `item`, all that printed anything.
  StringMap logs(const std::string& item = "");
  void set_log(const std::string& item, const std::string& text);

  // The output directories of all pipelines.
  static std::vector<std::string> outputs(Database& database);
  static void forget_output(Database& database, const std::string& output);

 private:
  std::vector<Product> products_where(const std::string& column, const std::string& value);
  void enter();

  Database& database_;
  std::string output_;
  std::string target_;
};

std::string target_of(const Spec& spec);

}  // namespace cjs::pipeline
