#include "pipeline/engine/result_store.hpp"

#include "base/text.hpp"
#include "stage/checksum.hpp"

namespace cjs::pipeline {

std::string target_of(const Spec& spec) {
  return digest_of(spec.directory + "/" + name_of(spec.file) + "//" + spec.output);
}

ResultStore::ResultStore(Database& database, const Spec& spec)
    : database_(database), output_(spec.output), target_(target_of(spec)) {}

void ResultStore::enter() { database_.run("INSERT OR IGNORE INTO targets VALUES (?,?)", {target_, output_}); }

std::vector<Product> ResultStore::products_where(const std::string& column, const std::string& value) {
  std::vector<Product> found;
  database_.run("SELECT * FROM products WHERE target = ? AND " + column + " = ?", {target_, value},
                [&](const Row& row) {
                  found.push_back({row.text(1), row.text(2), row.text(3), row.text(4), row.text(5)});
                });
  return found;
}

std::optional<Result> ResultStore::result(const std::string& item) {
  std::optional<Result> found;
  database_.run("SELECT * FROM results WHERE target = ? AND item = ?", {target_, item}, [&](const Row& row) {
    found = {item, row.text(2), row.text(3), row.text(4), products_where("item", item)};
  });
  return found;
}

std::vector<std::string> ResultStore::items() {
  std::vector<std::string> found;
  database_.run("SELECT item FROM results WHERE target = ?", {target_},
                [&](const Row& row) { found.push_back(row.text(0)); });
  return found;
}

std::optional<Product> ResultStore::product(const std::string& name) {
  const std::vector<Product> found = products_where("name", name);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

void ResultStore::put(const Result& result) {
  enter();
  database_.run("DELETE FROM products WHERE target = ? AND item = ?", {target_, result.item});
  for (const Product& made : result.products) {
    if (const auto other = product(made.name)) outdate(other->item);
    database_.run("REPLACE INTO products VALUES (?,?,?,?,?,?)",
                  {target_, made.name, result.item, made.path, made.stamp, made.digest});
  }
  database_.run("REPLACE INTO results VALUES (?,?,?,?,?)",
                {target_, result.item, result.recipe, result.stamp, result.digest});
}

void ResultStore::forget(const std::string& item) {
  for (const std::string table : {"results", "products", "logs"}) {
    database_.run("DELETE FROM " + table + " WHERE target = ? AND item = ?", {target_, item});
  }
}

void ResultStore::outdate(const std::string& item) {
  database_.run("UPDATE results SET recipe = '' WHERE target = ? AND item = ?", {target_, item});
}

StringMap ResultStore::code() {
  StringMap files;
  database_.run("SELECT name, digest FROM code WHERE target = ?", {target_},
                [&](const Row& row) { files[row.text(0)] = row.text(1); });
  return files;
}

void ResultStore::set_code(const StringMap& files) {
  enter();
  database_.run("DELETE FROM code WHERE target = ?", {target_});
  for (const auto& [name, digest] : files) database_.run("INSERT INTO code VALUES (?,?,?)", {target_, name, digest});
}

StringMap ResultStore::logs(const std::string& item) {
  StringMap found;
  database_.run("SELECT item, text FROM logs WHERE target = ?1 AND (item = ?2 OR ?2 = '')", {target_, item},
                [&](const Row& row) { found[row.text(0)] = row.text(1); });
  return found;
}

void ResultStore::set_log(const std::string& item, const std::string& text) {
  database_.run("DELETE FROM logs WHERE target = ? AND item = ?", {target_, item});
  if (!text.empty()) database_.run("INSERT INTO logs VALUES (?,?,?)", {target_, item, text});
}

std::vector<std::string> ResultStore::outputs(Database& database) {
  std::vector<std::string> found;
  database.run("SELECT DISTINCT output FROM targets", {}, [&](const Row& row) { found.push_back(row.text(0)); });
  return found;
}

void ResultStore::forget_output(Database& database, const std::string& output) {
  database.transaction([&] {
    for (const std::string table : {"results", "products", "logs", "code", "targets"}) {
      database.run("DELETE FROM " + table + " WHERE target IN (SELECT target FROM targets WHERE output = ?)", {output});
    }
  });
}

}  // namespace cjs::pipeline
