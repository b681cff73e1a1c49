// Two jobs, of which the second reads what the first makes. Run it in a copy of this directory.
#include <cjs/sequence.hpp>
#include <iostream>

int main() try {
  cjs::Sequence sequence = cjs::Sequence::begin();
  sequence.submit({.name = "simulate", .script = "simulate.sh", .in = {"params.txt"}, .out = {"field.dat"}});
  sequence.submit({.name = "summarise", .script = "summarise.sh", .in = {"field.dat"}, .out = {"summary.txt"}});
  const cjs::FlowStatus flow = sequence.end().wait();

  for (const cjs::StepStatus& step : flow.steps) {
    std::cout << step.name << ": " << step.state << " " << step.cluster << " " << step.reason << "\n";
    for (const std::string& note : step.notes) std::cout << "  " << note << "\n";
  }
  return flow.state == "succeeded" ? 0 : 1;
} catch (const cjs::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
